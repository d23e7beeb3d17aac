"""Which of the resources in a kustomize build a patch is aimed at."""

import re
from dataclasses import dataclass
from typing import Any

from webhook.errors import UserError
from webhook.files.sources.resource import Resource
from webhook.kube.objects import dig
from webhook.kube.selectors import parse_selector

METADATA = frozenset({"name", "namespace", "labels", "annotations"})
_ALTERED_BY = {
    "name": ("namePrefix", "nameSuffix"),
    "namespace": ("namespace",),
    "labels": ("commonLabels", "labels"),
    "annotations": ("commonAnnotations", "buildMetadata"),
}
_SIMPLE_PATTERN = re.compile(r"[-\w.|^$()]*(?:\.[*+][-\w.|^$()]*){0,2}")  # quick, and the same in Go and Python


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
