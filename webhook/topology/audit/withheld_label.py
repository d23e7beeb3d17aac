"""Finds what selects on, or reads, a pod label that will not come because `topology.labels` is false."""

from collections.abc import Iterator

from webhook import names
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.rules.label_uses import Purpose
from webhook.zones.audit.routing import Routing

_SWITCH_ON = "set topology.labels: true in the config"
_CURES = {
    Purpose.SERVICE: "route by zone with trafficDistribution",
    Purpose.POLICY: "select on a label of the pod template",
    Purpose.PLACEMENT: "use the node's label as the topologyKey",
    Purpose.FIELD: "read metadata.annotations in place of metadata.labels",
}


def _check(routing: Routing) -> Iterator[Assessment]:
    for owner, use in routing.label_needs.unmet():
        verb = "reads the label" if use.purpose is Purpose.FIELD else "selects pods by"
        result, message = Result.FAIL, f"it {verb} {use.key}, which new pods do not get, as topology.labels is false"
        if use.key in names.COPIED_BY_KUBERNETES and not routing.live:
            result, message = Result.WARN, f"{message}, unless Kubernetes is 1.35 or later"
        fix = f"{_SWITCH_ON}, or {_CURES[use.purpose]}"
        yield RULE.assess(result, use.purpose.value, message, fix, path=use.path, about=owner)


RULE = Rule(
    id="withheld-label",
    severity=Severity.HIGH,
    summary="With topology labels off, nothing should select on them or read them.",
    looks_at=(Routing,),
    check=_check,
)
