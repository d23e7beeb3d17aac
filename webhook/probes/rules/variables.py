"""What `$(VAR)` and `$VAR` stand for, as far as the pod spec tells."""

import re

from webhook.kube.objects import Strings, dig
from webhook.kube.types import Container, EnvVar

# Stand-ins for values that exist only at run time. No real argument can hold a NUL.
UNKNOWN = "\0?"
POD_IP = "\0ip"

_REFERENCE = re.compile(r"\$\$|\$\(([^)]{0,253})\)")
# Entries can multiply one another, so growth needs bounds. Past them, a value counts as unknown.
_LONGEST_VALUE = 256
MOST_REFERENCES = 64


def expand(text: str, values: Strings, unknown: str | None = None) -> str:
    """Expand once, as the kubelet does. An unknown reference stays as typed, unless `unknown` replaces it."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return "$"
        return values.get(match[1], match[0] if unknown is None else unknown)

    if "$" not in text:
        return text
    return _REFERENCE.sub(replace, text) if text.count("$(") <= MOST_REFERENCES else text + UNKNOWN


def probe_variables(container: Container) -> dict[str, str]:
    """What the kubelet gives `$(VAR)` in an exec probe: the value as written, and nothing for `valueFrom`."""
    values = {}
    for entry in container.get("env") or ():
        # Entries that read annotations may be ours. Leaving them unknown keeps the verdict the same with or without.
        if not _field_path(entry).startswith("metadata.annotations"):
            value = entry.get("value") or ""
            values[entry.get("name", "")] = UNKNOWN if "$(" in value or len(value) > _LONGEST_VALUE else value
    return values


def process_variables(container: Container) -> dict[str, str]:
    """The environment that a process in the container sees."""
    values: dict[str, str] = {}
    for entry in container.get("env") or ():
        if entry.get("valueFrom"):
            value = POD_IP if _field_path(entry) == "status.podIP" else UNKNOWN
        else:
            value = expand(entry.get("value") or "", values, UNKNOWN)
        values[entry.get("name", "")] = value if len(value) <= _LONGEST_VALUE else UNKNOWN
    return values


def _field_path(entry: EnvVar) -> str:
    return dig(entry, "valueFrom", "fieldRef", "fieldPath") or ""
