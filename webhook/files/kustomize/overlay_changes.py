"""What a kustomize patch or replacement changes that a probe's verdict depends on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webhook.files.kustomize.overlay_targets import Target
from webhook.files.sources.resource import Resource
from webhook.kube.objects import PROBE_KINDS
from webhook.names import PROBES
from webhook.probes.rules.mesh import INJECTION_KEYS
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import OTHER_HANDLERS, Verdict

_ENV = "env"
_POD_KEYS = {Reason.SERVICE_MESH: INJECTION_KEYS, Reason.HOST_NETWORK: ["hostNetwork"], Reason.OPTED_OUT: [PROBES]}
# A JSON pointer writes a key's slash as ~1.
_POD_SETTINGS: dict[str, re.Pattern[str]] = {
    reason: re.compile("|".join(re.escape(key).replace("/", "(?:/|~1)") for key in keys))
    for reason, keys in _POD_KEYS.items()
}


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
