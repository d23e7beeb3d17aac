"""The topology record that a pod carries."""

from dataclasses import dataclass, field

import orjson

from webhook.kube.objects import Object, Strings, annotations_of
from webhook.kube.types import Pod
from webhook.policy import names

RECORD_VERSION = 1


@dataclass(slots=True)
class Record:
    """What podwright wrote on a pod, so that it can follow the node and spare the author's labels."""

    node: str = ""
    owner: str = ""  # the UID of the pod's controller at the time
    labels: Strings = field(default_factory=dict)
    annotations: list[str] = field(default_factory=list)
    arrived: dict[str, int] = field(default_factory=dict)  # when facts came or changed after the bind
    yielded: list[str] = field(default_factory=list)  # fact annotations that another webhook put on the Binding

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
            return Record(stored["node"], stored["owner"], dict(stored["labels"]), keys, arrived, yielded)
    except (ValueError, TypeError, KeyError):
        pass
    return _NO_RECORD
