"""The record of original probes that a rewritten pod carries."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict, cast

import orjson

from webhook import names
from webhook.kube.objects import PROBE_KINDS, FieldPath, annotations_of, dig, labels_of, long_running_containers
from webhook.kube.types import Container, ExecAction, GrpcAction, Pod, Probe, ProbeKind

VERSION = 1


class RecordedProbe(TypedDict, total=False):
    exec: ExecAction  # as the author wrote it
    grpc: GrpcAction  # what replaced it
    timeoutSeconds: int  # the author's, if it was raised


@dataclass(slots=True)
class ProbeRecord:
    probes: dict[str, dict[ProbeKind, RecordedProbe]] = field(default_factory=dict)  # by container
    # The UID of the pod's controller when podwright added its label. Under any other, the label is the template's.
    owner: str = ""

    def add(self, container: str, kind: ProbeKind, entry: RecordedProbe) -> None:
        self.probes.setdefault(container, {})[kind] = entry

    def dump(self) -> str:
        stored = {"version": VERSION, "owner": self.owner, "probes": self.probes}
        return orjson.dumps(stored, option=orjson.OPT_SORT_KEYS).decode()


class Rewritten(NamedTuple):
    path: FieldPath
    container: Container
    probe: Probe
    original: RecordedProbe

    @property
    def kind(self) -> ProbeKind:
        return cast(ProbeKind, self.path[-1])

    @property
    def intact(self) -> bool:
        """Whether the probe still has the handler that podwright gave it."""
        now, then = self.probe.get("grpc") or {}, self.original["grpc"]
        return (now.get("port"), now.get("service") or "") == (then["port"], then.get("service", ""))


def is_rewritten(pod: Pod) -> bool:
    """From the metadata alone. Another webhook may have replaced the annotations, or a selector kept the label off."""
    return names.PROBE_RECORD in annotations_of(pod) or names.REWRITTEN in labels_of(pod)


def read_probe_record(pod: Pod) -> ProbeRecord:
    """A damaged record is empty."""
    try:
        match orjson.loads(annotations_of(pod).get(names.PROBE_RECORD, "null")):
            case {"version": 1, "owner": str(owner), "probes": dict(probes)}:
                return ProbeRecord(probes, owner)
    except ValueError:
        pass
    return ProbeRecord()


def recorded_probes(pod: Pod, record: ProbeRecord) -> Iterator[Rewritten]:
    if not record.probes:
        return
    for path, container in long_running_containers(pod):
        for kind in PROBE_KINDS:
            original = dig(record.probes, container.get("name", ""), kind)
            if container.get(kind) is not None and _is_entry(original):
                yield Rewritten((*path, kind), container, container[kind], original)


def rewritten_probes(pod: Pod) -> list[Rewritten]:
    return [found for found in recorded_probes(pod, read_probe_record(pod)) if found.intact]


def _is_entry(entry: Any) -> bool:
    match entry:
        case {"exec": {"command": [_, *_] as command}, "grpc": {"port": int()}}:
            timeout = entry.get("timeoutSeconds", 1)
            return all(isinstance(item, str) for item in command) and type(timeout) is int and 0 < timeout < 2**31
    return False
