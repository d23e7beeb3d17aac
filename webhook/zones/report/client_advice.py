"""What is known of one Service's clients, why it is not more, and how to make them known."""

from collections import Counter
from collections.abc import Iterator

from webhook.names import CLIENTS
from webhook.zones.proxies import NodeProxy
from webhook.zones.report.amounts import duration, percent
from webhook.zones.report.measurement import SAMPLE_BYTES
from webhook.zones.report.model import ClusterZones, Note, ServiceTraffic
from webhook.zones.rules.peaks import SAMPLE
from webhook.zones.survey import Unmeasured

_METER = "turn the meter on with --set meter.enabled=true"
_NAME_THEM = f"name the clients with the annotation {CLIENTS}=SELECTOR. Try one with --clients."
_EXTERNAL = "Outside traffic may enter in any zone, so its clients are unknown even if you name them."
_CAUSES = {
    Unmeasured.NO_RECORD: "it has no current counts",
    Unmeasured.BYPASSED: "connections bypass the meter",
    Unmeasured.UNSEEN_NODES: "the meters have missed traffic from some nodes",
}


def meter_would_help(cluster_zones: ClusterZones) -> bool:
    """Whether it is off, in a cluster whose traffic it could see."""
    survey = cluster_zones.survey
    return not survey.metering.is_on and survey.proxies.node_proxy is NodeProxy.KUBE_PROXY


def about_clients(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[Note]:
    clients, metering = traffic.routed.clients, cluster_zones.survey.metering
    if clients.are_hidden:
        are_counts_hidden = metering.is_on and not metering.may_read
        hidden = "read its counts" if are_counts_hidden else "list its clients' pods or their nodes"
        basis = "rest on podwright's record of them" if clients.are_known else "are the worst case"
        text = f"You may not {hidden}, so the figures {basis}."
        yield Note(text, text)
        return
    if clients.pods:
        by_zone = Counter[str]()
        for pod, count in clients.pods.items():
            by_zone[pod.zone or "no zone"] += count
        yield Note(f"Its clients: {', '.join(f'{count} in {zone}' for zone, count in sorted(by_zone.items()))}.")
    if clients.are_measured and (shares := sorted(clients.measured_shares.items())):
        places = ", ".join(f"{percent(share)} from {zone or 'no zone'}" for zone, share in shares)
        yield Note(f"The measured traffic to its address: {places}.")
    if clients.problem:
        effect = "Only its measured traffic counts" if clients.are_measured else "Its clients are unknown"
        yield Note(f"{effect}: {clients.problem}.", f"{effect}: {clients.problem}.")
    elif not clients.are_known:
        yield _about_unknown_clients(traffic, cluster_zones)


def _about_unknown_clients(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Note:
    is_external, cause = traffic.routed.settings.is_external, _why_unmeasured(traffic, cluster_zones)
    if is_external and not cause:
        text = _EXTERNAL + (f" To measure them, {_METER}." if meter_would_help(cluster_zones) else "")
        return Note(text, text if traffic.guarded.flows else "")
    worst = "its load is" if traffic.today.is_of_bytes else "the figures are"
    text = f"Its clients are unknown, so {worst} the worst case."
    cause = cause and f"The meter cannot tell where its clients are: {cause}."
    if not traffic.guarded.cross_zone or len(traffic.routed.ready_by_zone) < 2 or traffic.opted_out:
        return Note(f"{text} {cause}".strip())
    cure = (
        f"To gain more, {_METER}, or {_NAME_THEM}" if meter_would_help(cluster_zones) else f"To gain more, {_NAME_THEM}"
    )
    brief = cause if is_external else f"{cause} {cure}".strip()
    return Note(f"{text} {brief}", brief)


def _why_unmeasured(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> str:
    """Empty if the meter is off, or the user may not read its counts."""
    if cluster_zones.survey.metering.is_on and cluster_zones.survey.has_only_named_clients(traffic.service):
        return "per-zone Services follow named clients only"
    why = cluster_zones.survey.why_unmeasured(traffic.namespace, traffic.routed.clients)
    if why is not Unmeasured.TOO_LITTLE_TRAFFIC:
        return _CAUSES.get(why, "") if why else ""
    if not traffic.measurement:
        return _CAUSES[Unmeasured.NO_RECORD]
    window = duration(cluster_zones.setup.config.meter.window_seconds)
    return f"its address had too little traffic, under {SAMPLE} connections and {SAMPLE_BYTES / 1e6:g} MB in {window}"
