"""Rules on what selects pods by one of podwright's labels, or reads one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from webhook import names
from webhook.core.checks.subjects import AuditedObject
from webhook.kube.objects import AnyObject, FieldPath, Strings, labels_of
from webhook.kube.types import Pod
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.topology.rules.label_uses import LabelUse, Purpose, exclusions, uses_in_object, uses_in_pod
from webhook.topology.rules.record import read_record


class LabelNeeds:
    """Who needs a label that podwright is configured not to add, and whose pods get it from elsewhere."""

    def __init__(self, withheld: set[str], *, live: bool) -> None:
        self._withheld, self.live = withheld, live
        self._uses: dict[tuple[Owner, Purpose, str], LabelUse] = {}
        # By namespace and key: one pod's labels, for each owner whose pods get that key from elsewhere.
        self._supplied: dict[tuple[str, str], dict[Owner, Strings]] = defaultdict(dict)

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
            self._supplied[owner.namespace, key][owner] = labels_of(pod)

    def unmet(self) -> Iterator[tuple[Owner, LabelUse]]:
        for (owner, purpose, key), use in self._uses.items():
            supplied = self._supplied.get((owner.namespace, key), {})
            if purpose is Purpose.FIELD:
                met = owner in supplied
            else:
                met = any(use.among.items() <= labels.items() for labels in supplied.values())
            if not met:
                yield owner, use


_SWITCH_ON = "set topology.labels: true in the config"
_CURES = {
    Purpose.SERVICE: "route by zone with trafficDistribution",
    Purpose.POLICY: "select on a label of the pod template",
    Purpose.PLACEMENT: "use the node's label as the topologyKey",
    Purpose.FIELD: "read metadata.annotations in place of metadata.labels",
}


@rule("withheld-label", Severity.HIGH, LabelNeeds)
def withheld_label(needs: LabelNeeds) -> Iterator[Assessment]:
    """With topology labels off, nothing should select on them or read them."""
    for owner, use in needs.unmet():
        verb = "reads the label" if use.purpose is Purpose.FIELD else "selects pods by"
        result, message = Result.FAIL, f"it {verb} {use.key}, which new pods do not get, as topology.labels is false"
        if use.key in names.COPIED_BY_KUBERNETES and not needs.live:
            result, message = Result.WARN, f"{message}, unless Kubernetes is 1.35 or later"
        fix = f"{_SWITCH_ON}, or {_CURES[use.purpose]}"
        yield withheld_label.assess(result, use.purpose.value, message, fix, path=use.path, about=owner)


@rule("selector-conflict", Severity.HIGH, AuditedObject)
def selector_conflict(audited: AuditedObject) -> Iterator[Assessment]:
    """A workload's selector must not exclude pods by a label that podwright adds."""
    # A built-in controller's test for some values shows under pod-topology, once a pod is on such a node.
    found = [each for each in exclusions(audited.obj, audited.config) if each.runs_away or each.values is None]
    if not found:
        return
    tests, opt_outs = ", ".join(each.test for each in found), " and ".join(sorted({each.opt_out for each in found}))
    if found[0].runs_away:
        result = Result.FAIL if any(each.values is None for each in found) else Result.WARN
        message = f"its selector excludes {tests}, so pods with that label would be replaced without end"
    else:
        result, message = Result.WARN, f"its selector excludes {tests}, so its pods do not get that label"
    fix = f"re-create it without that selector term, or annotate the pod template with {opt_outs}"
    yield selector_conflict.assess(
        result, "excludes-our-label", message, fix, path=("spec", "selector", "matchExpressions")
    )
