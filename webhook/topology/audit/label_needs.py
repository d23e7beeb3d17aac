"""Who in one namespace needs a label that podwright withholds, and whose pods get it from elsewhere."""

from collections.abc import Iterable, Iterator

from webhook.kube.objects import AnyObject, FieldPath, Strings, labels_of
from webhook.kube.types import Pod
from webhook.kube.workloads import Owner
from webhook.topology.rules.label_uses import LabelUse, Purpose, uses_in_object, uses_in_pod
from webhook.topology.rules.record import read_record


class LabelNeeds:
    def __init__(self, withheld: set[str]) -> None:
        self._withheld = withheld
        self._uses: dict[tuple[Owner, Purpose, str], LabelUse] = {}
        self._supplied: dict[tuple[Owner, str], Strings] = {}  # one pod's labels, for each key that is not from us

    def add_object(self, owner: Owner, obj: AnyObject, templates: Iterable[tuple[FieldPath, Pod]]) -> None:
        if self._withheld:
            for use in uses_in_object(obj, self._withheld):
                self._uses.setdefault((owner, use.purpose, use.key), use)
            for path, template in templates:
                self.add_pod(owner, template, path)

    def add_pod(self, owner: Owner, pod: Pod, path: FieldPath = ()) -> None:
        if not self._withheld:
            return
        for use in uses_in_pod(pod, self._withheld):
            self._uses.setdefault((owner, use.purpose, use.key), use._replace(path=path + use.path))
        for key in (self._withheld & labels_of(pod).keys()) - read_record(pod).labels.keys():
            self._supplied[owner, key] = labels_of(pod)

    def unmet(self) -> Iterator[tuple[Owner, LabelUse]]:
        for (owner, purpose, key), use in self._uses.items():
            if purpose is Purpose.FIELD:
                met = (owner, key) in self._supplied
            else:
                met = any(each == key and use.among.items() <= has.items() for (_, each), has in self._supplied.items())
            if not met:
                yield owner, use
