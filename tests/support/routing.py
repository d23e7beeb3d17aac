"""Guarded Services on a real cluster, and the routing that kube-proxy would take from their slices."""

import json
import time
from collections import Counter, defaultdict

import pytest

from scripts.render_manifests import template
from tests.objects import make_pod, make_service
from tests.support import WITHOUT_PROOF, Space, metric
from tests.support.kube_proxy import shares
from tests.support.services import ADDRESSES, slices
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import pod_path
from webhook.zones.rules.layout import Routes

GUARDED = {names.ZONE_ROUTING: "guarded"}
NAMES_CLIENTS = {names.CLIENTS: "app=web"}
EVEN_CLIENTS = dict.fromkeys("abc", 1)


def install_routing(plane, **config):
    config = json.dumps({"zones": {"routing": True}} | config)
    return LocalInstall(plane, config, template("--set-json", f"config={config}").stdout).start()


def guarded_space(plane):
    return Space(plane, WITHOUT_PROOF | GUARDED)


def add_pods(space, counts, app="app", first=0, container=None):
    """Ready pods on the nodes worker-a, worker-b and so on, with an address of each family."""
    for zone, count in zip("abcd", counts, strict=False):
        for at in range(first, first + count):
            spec = {"nodeName": f"worker-{zone}"}
            pod = make_pod(f"{app}-{zone}{at}", command=None, container=container, labels={"app": app}, spec=spec)
            pod, address = space.create(pod), next(ADDRESSES)
            addresses = [{"ip": address}, {"ip": "fd01::" + address.replace(".", ":")}]
            ready = [{"type": "Ready", "status": "True"}]
            status = {"phase": "Running", "podIP": address, "podIPs": addresses, "conditions": ready}
            space.cluster.merge(pod_path(pod) + "/status", {"status": status})


def add_service(space, name="app", labels=None, annotations=None, **spec):
    service = make_service(name, **{"selector": {"app": "app"}} | spec)
    service["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    return space.create(service)


def add_service_with_even_clients(space, name="app", annotations=None, **settings):
    if not space.pods("app=web"):
        add_pods(space, (1, 1, 1), "web")
    return add_service(space, name, annotations=NAMES_CLIENTS | (annotations or {}), **settings)


def layout_of(space, service="app", family="IPv4"):
    """The hints of the ready endpoints, with each zone as its last letter."""
    layout = defaultdict(list)
    for each in slices(space, service):
        for endpoint in (each["endpoints"] or ()) if each["addressType"] == family else ():
            if endpoint["conditions"]["ready"]:
                zones = endpoint.get("hints", {}).get("forZones", ())
                layout[endpoint["nodeName"][-1]].append(tuple(zone["name"][-1] for zone in zones))
    return layout


def hints_of(space, service="app", family="IPv4"):
    """Such as {"a>a": 1, "b>a": 1, "b>b": 3}: a server's zone, and the zones that it serves."""
    layout = layout_of(space, service, family)
    return Counter(f"{zone}>{''.join(hint)}" for zone, hints in layout.items() for hint in hints)


def wait_for_hints(space, wanted, service="app", family="IPv4", seconds=30):
    wait_for(f"the hints {wanted} on {service}", lambda: hints_of(space, service, family) == wanted, seconds)


def wait_for_outcome(space, cross_zone, busiest, clients=EVEN_CLIENTS, service="app", family="IPv4"):
    def is_met():
        layout = layout_of(space, service, family)
        every_server_has_a_hint = all(hint for hints in layout.values() for hint in hints)
        return every_server_has_a_hint and Routes(layout, shares(clients)).outcome() == pytest.approx(
            (cross_zone, busiest)
        )

    wait_for(f"{cross_zone:.0%} across zones, and a load of {busiest}", is_met, 30)


def wait_until_quiet(install):
    """Kubernetes looks at a Service once more, a second after each write that it did not make."""

    def is_quiet():
        before = metric(install, "podwright_reviews_total", kind="endpointslice")
        time.sleep(2.5)
        return metric(install, "podwright_reviews_total", kind="endpointslice") == before

    wait_for("the writes to end", is_quiet, 30)


def records(space, service="app"):
    return [each["metadata"].get("annotations", {}).get(names.CLIENTS_RECORD) for each in slices(space, service)]
