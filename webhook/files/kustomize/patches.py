"""What a kustomize patch changes that a probe's verdict depends on, and which objects it is aimed at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webhook.errors import UserError
from webhook.files.sources.resource import Resource
from webhook.kube.objects import PROBE_KINDS, dig
from webhook.kube.selectors import parse_selector
from webhook.names import PROBES
from webhook.probes.rules.mesh import INJECTION_KEYS
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import OTHER_HANDLERS, Verdict

METADATA = frozenset({"name", "namespace", "labels", "annotations"})
_ALTERED_BY = {
    "name": ("namePrefix", "nameSuffix"),
    "namespace": ("namespace",),
    "labels": ("commonLabels", "labels"),
    "annotations": ("commonAnnotations", "buildMetadata"),
}
_SIMPLE_PATTERN = re.compile(r"[-\w.|^$()]*(?:\.[*+][-\w.|^$()]*){0,2}")  # quick, and the same in Go and Python
_ENV = "env"
_POD_KEYS = {Reason.SERVICE_MESH: INJECTION_KEYS, Reason.HOST_NETWORK: ["hostNetwork"], Reason.OPTED_OUT: [PROBES]}
# A JSON pointer writes a key's slash as ~1.
_POD_SETTINGS: dict[str, re.Pattern[str]] = {
    reason: re.compile("|".join(re.escape(key).replace("/", "(?:/|~1)") for key in keys))
    for reason, keys in _POD_KEYS.items()
}


@dataclass(frozen=True)
class Target:
    """An empty field matches any."""

    kind: str
    name: str
    namespace: str
    labels: str
    annotations: str

    @classmethod
    def of(cls, selector: Any) -> "Target":
        fields = "kind", "name", "namespace", "labelSelector", "annotationSelector"
        return cls(*(str(dig(selector, field) or "") for field in fields))

    def may_select(self, resource: Resource, altered: frozenset[str]) -> bool:
        """`altered` is the metadata that may have changed on the way to the patch."""
        metadata = dig(resource.data, "metadata")
        namespace = dig(metadata, "namespace")
        # A prefix or suffix leaves the name within the new one.
        renamed = "name" in altered and (resource.name in self.name or not re.fullmatch(r"[-a-z0-9]+", self.name))
        return (
            _may_match(self.kind, resource.data["kind"])
            and (renamed or _may_match(self.name, resource.name))
            and ("namespace" in altered or not namespace or _may_match(self.namespace, str(namespace)))
            and ("labels" in altered or _may_select(self.labels, dig(metadata, "labels")))
            and ("annotations" in altered or _may_select(self.annotations, dig(metadata, "annotations")))
        )


def altered_by_settings(settings: Any) -> set[str]:
    if dig(settings, "transformers") or dig(settings, "replacements"):
        return set(METADATA)
    return {field for field, keys in _ALTERED_BY.items() if any(dig(settings, key) for key in keys)}


def altered_by_patch(entry: Any, patch: Any) -> set[str]:
    if isinstance(patch, list):
        paths = [str(dig(operation, "path")) for operation in patch]
        return {field for field in METADATA for path in paths if path == "/metadata" or f"/metadata/{field}" in path}
    merged = {field for field in ("labels", "annotations") if dig(patch, "metadata", field)}
    return merged | ({"name"} if dig(entry, "options") else set())


def _may_match(pattern: str, text: str) -> bool:
    try:
        return not pattern or not _SIMPLE_PATTERN.fullmatch(pattern) or bool(re.match(f"^{pattern}$", text))
    except re.error:
        return True


def _may_select(selector: str, labels: Any) -> bool:
    try:
        known = {key: str(value) for key, value in labels.items()} if isinstance(labels, dict) else {}
        return not selector or parse_selector(selector)(known)
    except UserError:
        return True


@dataclass(frozen=True)
class OverlayChange:
    """An empty container matches any."""

    file: Path
    target: Target
    container: str
    what: str  # a probe kind, _ENV, or the reason that a setting of the pod may give

    @property
    def description(self) -> str:
        if self.what in _POD_SETTINGS:
            return f"the pod's network or opt-out ({self.what})"
        return "the env that it reads" if self.what == _ENV else "its handler"

    def affects(self, resource: Resource, verdict: Verdict, altered: frozenset[str]) -> bool:
        of_the_pod = self.what in _POD_SETTINGS and self.what not in verdict.vouched
        relevant = of_the_pod or self.what == verdict.kind or (self.what == _ENV and verdict.uses_variables)
        return relevant and self.container in ("", verdict.name) and self.target.may_select(resource, altered)


def changed_by(value: Any) -> Iterator[tuple[str, str]]:
    """The container and the thing that each part of a merge patch, JSON patch or replacement changes."""
    if isinstance(value, str):  # a JSON pointer, a field path or a key
        for what in (*PROBE_KINDS, _ENV):
            if re.search(r"[./]env\b" if what == _ENV else rf"{what}[./](?:exec|{'|'.join(OTHER_HANDLERS)})", value):
                yield "", what
        yield from (("", reason) for reason, setting in _POD_SETTINGS.items() if setting.search(value))
    elif isinstance(value, dict):
        for key, child in value.items():
            handlers = key in PROBE_KINDS and isinstance(child, dict) and {"exec", *OTHER_HANDLERS} & child.keys()
            if handlers or key == _ENV:
                yield str(value.get("name") or ""), key
            yield from changed_by([key, child])
    elif isinstance(value, list):
        for child in value:
            yield from changed_by(child)
