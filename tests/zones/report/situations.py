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
from webhook.zones.rules.settings import NamedClients
from webhook.zones.survey import Survey

ON = Setup(True, Config.model_validate({"zones": {"routing": True}}))
GUARDED = {names.ZONE_ROUTING: "guarded"}
CLOSE = {"trafficDistribution": "PreferClose"}
LABEL = "kubectl label namespace shop podwright.dev/zone-routing=guarded"
LABEL_APP = "kubectl -n shop label service app podwright.dev/zone-routing=guarded"
EVEN = write_record(dict.fromkeys("abc", 1 / 3))


class Surveyed(Survey):
    """Every selector matches `spread` pods in the zones a, b and c. With None, the user may not list pods."""

    def __init__(self, spread, nodes, labels, proxies):
        self._spread, self.proxies = spread, proxies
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
    service["metadata"] |= {"namespace": "shop", "labels": labels or {}, "annotations": annotations}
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


def read(*apps, spread=(1, 1, 1), setup=ON, labels=(), nodes=None, proxies=None, **question):
    """`labels` are the namespace's, or None if the user may not read it."""
    survey = Surveyed(spread, nodes or {}, None if labels is None else dict(labels), proxies or Proxies())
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
