"""Services, their slices and what surrounds them, for the rules of `zones` that need no cluster."""

from tests.objects import make_service
from webhook import names
from webhook.config import Config
from webhook.kube.objects import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME
from webhook.kube.provenance import Provenance
from webhook.zones.proxies import Proxies
from webhook.zones.report.formats import render
from webhook.zones.report.model import ClusterZones, Question, Setup, TriedClients
from webhook.zones.report.traffic import traffic_of
from webhook.zones.rules.ceilings import write_record
from webhook.zones.rules.clients import ClientPod, clients_from
from webhook.zones.rules.measured import Flow, Period, Route, ServiceCounts, TrafficRecord
from webhook.zones.rules.settings import NamedClients
from webhook.zones.survey import Metering, Survey

ON = Setup(True, Config.model_validate({"zones": {"routing": True}}))
GUARDED = {names.ZONE_ROUTING: "guarded"}
CLOSE = {"trafficDistribution": "PreferClose"}
LABEL = "kubectl label namespace shop podwright.dev/zone-routing=guarded"
LABEL_APP = "kubectl -n shop label service app podwright.dev/zone-routing=guarded"
EVEN = write_record(dict.fromkeys("abc", 1 / 3))


class Surveyed(Survey):
    """Every selector matches `spread` pods in the zones a, b and c. With None, the user may not list pods."""

    def __init__(self, spread, nodes, labels, proxies, metering):
        self._spread, self.proxies, self.metering = spread, proxies, metering
        self.namespaces = {} if labels is None else {"shop": {"metadata": {"name": "shop", "labels": labels}}}
        self.nodes = {name: {"metadata": {"name": name, "labels": {names.ZONE: zone}}} for name, zone in nodes.items()}

    def clients(self, named):
        if self._spread is None:
            return None
        counts = zip("abc", self._spread, strict=True)
        return clients_from({ClientPod(f"node-{zone}", True, zone): count for zone, count in counts if count}, named)


def app(
    servers, name="app", *, named=True, hinted=False, record=None, labels=None, annotations=None, zones="abc", **spec
):
    """A Service and its slice."""
    service = make_service(name, **spec)
    annotations = ({names.CLIENTS: "app=web"} if named else {}) | (annotations or {})
    service["metadata"] |= {"namespace": "shop", "uid": name, "labels": labels or {}, "annotations": annotations}
    endpoints = [
        {"addresses": [f"10.0.{row}.{at}"], "zone": zone, "nodeName": f"node-{zone}"}
        | ({"hints": {"forZones": [{"name": zone}]}} if hinted else {})
        for row, (zone, count) in enumerate(zip(zones, servers, strict=True))
        for at in range(count)
    ]
    metadata = {
        "name": name,
        "namespace": "shop",
        "labels": {SERVICE_NAME: name, MANAGED_BY: KUBERNETES_CONTROLLER},
        "annotations": {names.CLIENTS_RECORD: record} if record else {},
    }
    return service, {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}


def evenly(servers=(3, 3, 3), clients=(3, 3, 3), route=Route.SERVICE, connections=1000):
    """Flows as without routing. `clients` are the GB from each zone."""
    return [
        flow(client, server, size * count / sum(servers), route, connections)
        for client, size in zip("abc", clients, strict=True)
        for server, count in zip("abc", servers, strict=True)
        if size and count
    ]


def flow(client, server, gigabytes, route=Route.SERVICE, connections=1000):
    return Flow(route=route, client=client, server=server, bytes=round(gigabytes * 1e9), connections=connections)


def counts(flows, uid="app", seconds=86_400, ceilings=None, is_routed=False):
    """Of a day, so that the figures for a day are the same. Empty ceilings mean too little traffic."""
    ceilings = dict.fromkeys("abc", 0.37) if ceilings is None else ceilings
    periods, known_until = [Period(seconds=seconds, flows=flows)], 2e10 if ceilings else 0
    return ServiceCounts(uid=uid, periods=periods, ceilings=ceilings, known_until=known_until, is_routed=is_routed)


def record(*all_counts, **fields):
    fields = {"written_at": 1_700_000_000, "expires_at": 2e10, "nodes": 3} | fields
    return TrafficRecord(services={each.uid: each for each in all_counts}, **fields)


def metered(*all_counts, **fields):
    return Metering(is_on=True, records={"shop": record(*all_counts, **fields)})


def read(*apps, spread=(1, 1, 1), setup=ON, labels=(), nodes=None, proxies=None, metering=None, **question):
    """`labels` are the namespace's, or None if the user may not read it."""
    labels = None if labels is None else dict(labels)
    survey = Surveyed(spread, nodes or {}, labels, proxies or Proxies(), metering or Metering())
    cluster = ClusterZones(survey, Question(**question), setup)
    if selector := question.get("clients"):
        named = NamedClients(question.get("clients_namespaces", ("shop",)), selector)
        cluster.tried = TriedClients(named, survey.clients(named))
    return traffic_of([service for service, _ in apps], [each for _, each in apps], cluster)


def one(*apps, **cluster):
    [traffic] = read(*apps, **cluster).parents
    return traffic


def shown(reading, output="table"):
    return render(reading, Provenance("test", "https://127.0.0.1", None), output, one_line=False)
