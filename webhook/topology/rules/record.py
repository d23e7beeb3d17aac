"""The topology record that a pod carries."""

from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from webhook import names
from webhook.kube.objects import Object, Strings, annotations_of
from webhook.kube.types import Pod

RECORD_VERSION = 1
_MOST_FORMER = 6
_LONGEST_VALUE = 64  # longer than any fact, so a value that is cut here equals none


class Former(NamedTuple):
    """A value that a fact's annotation had."""

    until: int
    value: str | None  # empty if there was no annotation, and None if it is not known


@dataclass(slots=True)
class Record:
    """What podwright wrote on a pod, so that it can follow the node and spare the author's labels."""

    node: str = ""
    owner: str = ""  # the UID of the pod's controller at the time
    labels: Strings = field(default_factory=dict)
    annotations: list[str] = field(default_factory=list)
    arrived: dict[str, int] = field(default_factory=dict)  # when facts came or changed after the bind
    yielded: list[str] = field(default_factory=list)  # fact annotations that another webhook put on the Binding
    former: dict[str, list[Former]] = field(default_factory=dict)  # oldest first. Older replicas drop it.
    authored: Strings = field(default_factory=dict)  # the author's annotations that the node's values have replaced

    def note_change(self, key: str, old_value: str, now: int) -> None:
        history = [*self._history(key), Former(now, old_value[:_LONGEST_VALUE])]
        if len(history) > _MOST_FORMER:  # the first value stays, since most containers started with it
            first, _, third, *rest = history
            history = [first, Former(third.until, None), *rest]
        self.former[key], self.arrived[key] = history, now

    def has_changed(self, key: str, since: float, current: str) -> bool:
        """Whether the annotation had another value at that time, or may have had."""
        return next((each.value != current for each in self._history(key) if since < each.until), False)

    def _history(self, key: str) -> list[Former]:
        if key not in self.arrived:
            return []
        return self.former.get(key) or [Former(self.arrived[key], None)]

    def dump(self) -> str:
        fields: Object = {
            "version": RECORD_VERSION,
            "node": self.node,
            "owner": self.owner,
            "labels": self.labels,
            "annotations": self.annotations,
        }
        if self.arrived:
            fields["arrived"] = self.arrived
        if self.yielded:
            fields["yielded"] = self.yielded
        if self.authored:
            fields["authored"] = self.authored
        if self.former:
            fields["former"] = {key: [list(each) for each in history] for key, history in self.former.items()}
        # Sorted keys put the list of annotations first, where the admission policy looks for it.
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS).decode()


_NO_RECORD = Record()


def read_record(pod: Pod) -> Record:
    """The pod's record. A damaged one is empty, which makes every label the author's."""
    text = annotations_of(pod).get(names.TOPOLOGY_RECORD)
    if text is None:
        return _NO_RECORD
    try:
        stored = orjson.loads(text)
        if stored["version"] == RECORD_VERSION:
            keys = [key for key in stored["annotations"] if isinstance(key, str)]
            arrived = {key: time for key, time in dict(stored.get("arrived", {})).items() if type(time) is int}
            yielded = [key for key in stored.get("yielded", ()) if isinstance(key, str)]
            former = {key: _read_history(history) for key, history in dict(stored.get("former", {})).items()}
            authored = {key: value for key, value in dict(stored.get("authored", {})).items() if isinstance(value, str)}
            labels = dict(stored["labels"])
            return Record(stored["node"], stored["owner"], labels, keys, arrived, yielded, former, authored)
    except (ValueError, TypeError, KeyError):
        pass
    return _NO_RECORD


def _read_history(stored: list[list[object]]) -> list[Former]:
    return [
        Former(until, value if isinstance(value, str) else None)
        for until, value in stored[:_MOST_FORMER]
        if type(until) is int
    ]
