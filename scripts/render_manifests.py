"""Write the chart's version, RBAC rules and default facts from the code, and podwright.yaml from the chart."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scripts.version import write_copies
from webhook.demo.binaries import fetch
from webhook.demo.story import ROUTING_MANIFESTS
from webhook.kube.rbac import Permission
from webhook.names import INSTALL_NAME, INSTALL_NAMESPACE
from webhook.server.permissions import PERMISSIONS
from webhook.topology.rules.default_facts import DEFAULT_FACTS

MANIFESTS = Path(__file__).parent.parent / "manifests"
RENDERED = MANIFESTS / "podwright.yaml"
RULES = MANIFESTS / "chart/templates/_rules.tpl"
FACTS = MANIFESTS / "chart/templates/_default-facts.tpl"


def helm(major: int = 4) -> Path:
    return fetch(f"kubernetes-helm {major}.*") / "helm"


def template(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(helm()), "template", INSTALL_NAME, str(MANIFESTS / "chart"), "-n", INSTALL_NAMESPACE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def rules_template() -> str:
    lines = ["{{/* Written by `make manifests` from the permissions that the code declares. Do not edit. */}}"]
    for name, own_namespace in ("clusterRules", False), ("namespaceRules", True):
        lines += ['{{- define "podwright.' + name + '" }}', *_rules(own_namespace), "{{- end }}"]
    return "\n".join(lines) + "\n"


def facts_template() -> str:
    facts = json.dumps([{"key": key, "env": fact.get("env", "")} for key, fact in DEFAULT_FACTS.items()], indent=2)
    header = "{{/* Written by `make manifests` from the default facts in the code. Do not edit. */}}"
    return "\n".join([header, '{{- define "podwright.defaultFacts" -}}', facts, "{{- end }}\n"])


def _rules(own_namespace: bool) -> Iterator[str]:
    verbs_of: dict[tuple[str, str, str, str], dict[str, None]] = defaultdict(dict)
    for each in PERMISSIONS:
        if each.own_namespace == own_namespace:
            verbs_of[_condition(each), each.group, each.name, each.plural] |= dict.fromkeys(each.verbs.split())
    resources_of = defaultdict(list)
    for (when, group, name, resource), verbs in verbs_of.items():
        resources_of[when, group, name, ", ".join(verbs)].append(resource)
    for (when, group, name, verbs), resources in resources_of.items():
        rule = [f'  - apiGroups: ["{group}"]', f"    resources: [{', '.join(resources)}]", f"    verbs: [{verbs}]"]
        if name:
            rule.insert(2, f"    resourceNames: [{name}]")
        yield from ["  {{- if " + when + " }}", *rule, "  {{- end }}"] if when else rule


def _condition(permission: Permission) -> str:
    if not permission.when:
        return ""
    value, _, wanted = permission.when.partition("=")
    test = f'eq .Values.{value} "{wanted}"' if wanted else _lookup(value)
    return f'and ({test}) (eq (toString {_lookup(permission.unless)}) "false")' if permission.unless else test


def _lookup(value: str) -> str:
    section, _, key = value.rpartition(".")  # a section may be absent
    return f"(.Values.{section}).{key}"


def render(*arguments: str) -> str:
    result = template(*arguments)
    if result.returncode:
        raise SystemExit(result.stderr)
    lines = [line for line in result.stdout.splitlines(keepends=True) if line.strip()]  # Helm releases differ in these
    return "# Rendered from the chart by `make manifests`. Do not edit.\n" + "".join(lines)


def render_routing() -> str:
    """What config.zones.routing adds or changes beside the config, for the demo, which has no Helm."""
    parts = (f"--show-only=templates/{name}.yaml" for name in ("rbac", "routing-policy", "webhook"))
    return render("--set=config.zones.routing=true", *parts)


if __name__ == "__main__":
    write_copies(MANIFESTS.parent)
    RULES.write_text(rules_template())
    FACTS.write_text(facts_template())
    RENDERED.write_text(render())
    ROUTING_MANIFESTS.write_text(render_routing())
