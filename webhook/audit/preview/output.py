"""Printing previews in each format, and what `preview` says beside the pod itself."""

from collections.abc import Iterator

from webhook.audit.preview.simulate import Preview
from webhook.core.rules.pod import resolved_references, variables_used, visible_env
from webhook.core.rules.scope import (
    is_excluded,
    probe_mode,
    replaced_annotations,
    requires_topology,
    setting_warnings,
    skips_topology,
)
from webhook.documents.diff import unified_diff
from webhook.documents.dump import to_json, to_yaml
from webhook.errors import printable
from webhook.kube.objects import containers_of, dig
from webhook.probes.rules.mesh import REDIRECTING_MESHES, mesh_of
from webhook.probes.rules.verdict import Verdict, owner_vouches
from webhook.reports import terminal
from webhook.reports.layout import stdout_width, wrap
from webhook.topology.rules.label_uses import selector_warnings, withheld_label_warnings
from webhook.topology.rules.steering import NODE_AFFINITY, PREFERRED, REQUIRED


def print_previews(previews: list[Preview], output: str) -> None:
    pods = [each.after for each in previews]
    if output == "yaml":
        terminal.emit(to_yaml(pods))
    elif output == "json" and pods:
        terminal.emit(to_json(pods[0] if len(pods) == 1 else {"apiVersion": "v1", "kind": "List", "items": pods}))
    for each in previews:
        if output == "diff":
            title = printable(each.title)
            terminal.emit_diff(
                unified_diff(to_yaml([each.before]), to_yaml([each.after]), title, f"{title} (admitted and bound)")
            )
            terminal.emit("".join(wrap(line, stdout_width(), hang=2) for line in preview_lines(each)))
            continue
        if output == "patch":
            terminal.emit(to_json(each.operations, one_line=len(previews) > 1))
        terminal.say(*preview_lines(each))


def _on_what_proof(verdict: Verdict, preview: Preview) -> str:
    if verdict.evidence:
        return f", {verdict.evidence.result} by a running pod"
    needs_proof = probe_mode(preview.view.namespace, preview.view.config) == "verified"
    return " once a running pod has proved it" if needs_proof and not owner_vouches(preview.before) else ""


def preview_lines(preview: Preview) -> Iterator[str]:
    yield f"{preview.title}:" if preview.operations else f"{preview.title}: no change"
    if is_excluded(preview.view.namespace, preview.view.config):
        yield f"  the namespace {preview.view.namespace['metadata']['name']} is in the config's excludeNamespaces"
        return
    for (_, old), (_, new) in zip(containers_of(preview.before), containers_of(preview.after), strict=True):
        name, values = new.get("name"), visible_env(preview.after, new)
        if values:
            shown = (f"{variable}={value if preview.node else '?'}" for variable, value in values.items())
            yield f"  {name}: env {' '.join(shown)}"
        if preview.node:
            for reference in resolved_references(preview.after, new):
                yield f"  {name}: its references expand to {reference}"
        added = [variable for variable in values if variable not in visible_env(preview.before, old)]
        if added and new.get("envFrom"):
            yield f"  {name}: {', '.join(added)} will shadow the same names in envFrom, even when empty"
    for field, effect in (REQUIRED, "requires"), (PREFERRED, "prefers"):
        if dig(preview.before, *NODE_AFFINITY, field) != dig(preview.after, *NODE_AFFINITY, field):
            yield f"  its node affinity {effect} nodes that have the required facts"
    for verdict in preview.verdicts:
        if verdict.objections:
            yield f"  {verdict.name}: {verdict.kind} kept ({verdict.reason}): {verdict.explanation}. Fix: {verdict.fix}"
        elif not preview.too_large:
            yield f"  {verdict.name}: {verdict.kind} becomes native{_on_what_proof(verdict, preview)}"
    mesh = mesh_of(preview.before, preview.view.namespace)
    if mesh in REDIRECTING_MESHES and any(not verdict.objections for verdict in preview.verdicts):
        yield f"  warning: admission will not rewrite this once {mesh} injects its sidecar; run podwright migrate"
    warnings = selector_warnings(preview.workload, preview.view.config)
    warnings += withheld_label_warnings(preview.workload, preview.view.config)
    warnings += replaced_annotations(preview.before, preview.view.namespace, preview.view.config)
    yield from (f"  warning: {each}" for each in warnings + setting_warnings(preview.before, preview.view.namespace))
    if preview.too_large:
        yield "  warning: its annotations are too close to 256 KiB, so some changes are left out"
    config = preview.view.config
    if skips_topology(preview.before, preview.view.namespace):
        for _, container in containers_of(preview.before):
            if used := variables_used(container, config):
                yield f"  warning: {container.get('name')} uses {', '.join(used)}, but topology is skipped here"
        return
    if not config.topology.labels:
        yield "  topology.labels is false, so the facts come as env and annotations only"
    if preview.node is None:
        yield "  pass --node or --node-labels to see the values" + (" and the labels" if config.topology.labels else "")
    elif missing := [key for key in config.facts if key not in config.facts_of(preview.node.labels)]:
        yield f"  the node has no value for {', '.join(missing)}"
        if requires_topology(preview.view.namespace) and config.lacking(config.facts_of(preview.node.labels)):
            yield "  the namespace requires topology, so the pod would not start on this node"
