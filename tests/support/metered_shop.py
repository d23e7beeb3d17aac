"""The shop of the guide to zone traffic, with scripted meters whose traffic goes where kube-proxy would send it."""

from contextlib import ExitStack, contextmanager

from tests.support.meters import ScriptedMeter, install_meter
from webhook.demo.story import CART_SERVERS, CATALOG_SERVERS, add_service
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME
from webhook.zones.meter.protocol import LONGEST_ROUND, Report, dialled_key
from webhook.zones.rules.slices import read_slice, ready_in

SERVICES = {"cart": (CART_SERVERS, 25_000_000), "catalog": (CATALOG_SERVERS, 12_500_000)}  # bytes a second from a zone


class _FollowingHints(ScriptedMeter):
    def __init__(self, cluster, letter, seconds):
        super().__init__(cluster, f"worker-{letter}")
        self._zone, self._seconds = f"eu-west-1{letter}", seconds

    def next_report(self):
        pairs = {}
        for name, (_, rate) in SERVICES.items():
            slices = self._cluster.list(path("endpointslices", "shop"), {"labelSelector": f"{SERVICE_NAME}={name}"})
            ready = ready_in(map(read_slice, slices))
            used = [each for each in ready if self._zone in each.hint] or ready
            address = self._cluster.get(path("services", "shop", name))["spec"]["clusterIP"]
            pairs[dialled_key(address, 6, 80)] = {
                each.address: (round(rate * self._seconds / len(used)), 900 // len(used)) for each in used
            }
        return Report(service=pairs)


@contextmanager
def metered_shop(plane, window):
    plane.kubectl("delete", "node", "control-plane")
    plane.add_namespace("shop", {})
    for name, (servers, _) in SERVICES.items():
        add_service(plane, "shop", name, servers)
    install_meter(plane, window)
    with ExitStack() as stack:
        for letter in "abc":
            stack.enter_context(_FollowingHints(plane.cluster, letter, min(LONGEST_ROUND, window / 12)))
        yield
