"""Waiting until a change has gone through Kubernetes, podwright and kube-proxy."""

import time
from functools import partial

from benchmarks import zone_network
from tests.support import Space
from tests.support.routing import add_service
from tests.support.services import endpoints, slices
from webhook.demo.process import wait_for


def wait_for_endpoints(space: Space, service: str, count: int, *, hinted: bool = False) -> None:
    def are_there() -> bool:
        ready = [each for each in endpoints(space, service) if each["conditions"]["ready"]]
        return len(ready) == count and (not hinted or all(each.get("hints") for each in ready))

    def are_at_rest() -> bool:
        before = slices(space, service)
        time.sleep(1.5)  # Kubernetes may write a guarded slice once more, a second later
        return slices(space, service) == before and are_there()

    wait_for(f"{count} {'hinted ' * hinted}endpoints of {service}", are_there)
    if hinted:
        wait_for(f"the hints of {service} to come to rest", are_at_rest)


def wait_for_proxies(space: Space) -> None:
    """A kube-proxy that knows the newest Service knows all that came before it."""
    address = add_service(space, "newest")["spec"]["clusterIP"]
    for node in zone_network.NODES:
        wait_for(f"kube-proxy on {node}", partial(_answers, node, address))
    space.cluster.send("DELETE", space.url("services", "newest"))


def _answers(node: str, address: str) -> bool:
    try:
        return bool(zone_network.connect([node], address, zone_network.PORT, 1))
    except ConnectionError:
        return False
