"""What the meters did not see, so that it never reads as no traffic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from webhook import names
from webhook.kube.objects import dig
from webhook.zones.proxies import NodeProxy
from webhook.zones.report.advice import some_of
from webhook.zones.report.model import Reading, SetupCommand, SetupOrder
from webhook.zones.rules.measured import GapCause, TrafficRecord

_READER_ROLE = "podwright-traffic-reader"
_GAPS = {
    GapCause.NO_METER: "No meter reported from {nodes}, so what was sent from there is missing.",
    GapCause.BYPASSED: ("Connections to Services bypass netfilter on {nodes}, so the meter cannot see them."),
    GapCause.TOO_MANY_SERVICE_PAIRS: (
        "The meter had no room for all the Services and servers that were called from {nodes}."
    ),
    GapCause.TOO_MANY_DIRECT_DIALS: (
        "The meter had no room for all the pods that were dialled from {nodes}. A pod there may be scanning addresses."
    ),
}
_DATA_PLANES = {
    NodeProxy.CILIUM: "Cilium",
    NodeProxy.CILIUM_WITH_TOPOLOGY: "Cilium",
    NodeProxy.OVN: "OVN-Kubernetes",
    NodeProxy.KUBE_ROUTER: "kube-router",
}


class Unseen(NamedTuple):
    cause: str
    text: str
    command: str = ""  # that cures it


def find_unseen(reading: Reading) -> Iterator[Unseen]:
    cluster_zones = reading.cluster_zones
    metering = cluster_zones.survey.metering
    if not metering.may_read:
        text = "The meter is on, but you may not read its counts. An admin can allow that:"
        yield Unseen("forbidden", text, _binding(cluster_zones.question.namespace))
        return
    namespaces = sorted({each.namespace for each in reading.services})
    records = {name: metering.records[name] for name in namespaces if name in metering.records}
    current = {name: record for name in records if (record := metering.current_record(name))}
    if unreadable := [name for name, record in records.items() if record is None]:
        text = f"The counts of {_namespaces(unreadable)} cannot be read. Use the same version as the install."
        yield Unseen("unreadable", text)
    if expired := {name: record for name, record in records.items() if record and name not in current}:
        last = datetime.fromtimestamp(max(each.written_at for each in expired.values()), UTC)
        text = f"The counts of {_namespaces(list(expired))} stopped at {last:%Y-%m-%d %H:%M} UTC. See podwright doctor."
        yield Unseen("expired", text)
    yield from _gaps(current.values())
    if plane := _DATA_PLANES.get(cluster_zones.survey.proxies.node_proxy):
        text = f"The cluster runs {plane}, which can bypass the meter. Its traffic may be missing, or show as direct."
        yield Unseen("data-plane", text)
    uncounted = [
        reading.name_of(each)
        for each in reading.services
        if not each.measurement
        and (each.namespace in current or each.namespace not in records)
        and dig(each.service, "spec", "type") != "ExternalName"
    ]
    if uncounted:
        text = f"There are no counts for {some_of(uncounted)}. They take about a minute after a Service is created"
        yield Unseen("no-counts", f"{text} or guarded. If none come, see podwright doctor.")


def _gaps(records: Iterable[TrafficRecord]) -> Iterator[Unseen]:
    """Every record has the gaps of the whole cluster, as they were when it was written."""
    nodes: dict[GapCause, dict[str, int]] = defaultdict(dict)
    unknown_zones, last_seen, written_at = set[str](), defaultdict[GapCause, float](float), 0.0
    for record in records:
        unknown_zones.update(record.unknown_zones)
        written_at = max(written_at, record.written_at)
        for gap in record.gaps:
            last_seen[gap.cause] = max(last_seen[gap.cause], gap.last_seen)
            nodes[gap.cause][gap.zone] = max(gap.nodes, nodes[gap.cause].get(gap.zone, 0))
    for cause, by_zone in sorted(nodes.items()):
        places = (f"{count} node{'s' * (count != 1)} in {zone or 'no zone'}" for zone, count in sorted(by_zone.items()))
        ended = f"That ended at {datetime.fromtimestamp(last_seen[cause], UTC):%H:%M} UTC."
        state = ended if last_seen[cause] < written_at else "See podwright doctor."
        yield Unseen(cause, f"{_GAPS[cause].format(nodes=', '.join(places))} {state}")
    if unknown_zones:
        zones = ", ".join(zone or "no zone" for zone in sorted(unknown_zones))
        yield Unseen(
            "unknown-zones",
            f"Until all nodes in {zones} are seen, hints allow for any amount of traffic from there, and save less.",
        )


def _namespaces(found: list[str]) -> str:
    return f"the namespace{'s' * (len(found) > 1)} {some_of(found)}"


def _binding(namespace: str | None) -> str:
    create = ("-n", namespace, "create", "rolebinding") if namespace else ("create", "clusterrolebinding")
    words = "kubectl", *create, f"{names.INSTALL_NAME}-traffic-USER", f"--clusterrole={_READER_ROLE}", "--user=USER"
    return str(SetupCommand(SetupOrder.INSTALL, words, remark="put your user's name for USER"))
