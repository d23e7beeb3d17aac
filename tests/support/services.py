"""Services and their endpoints on a real cluster."""

import itertools

from tests.objects import make_pod, make_service
from tests.support.in_process import has_work
from webhook import names
from webhook.demo.process import wait_for
from webhook.zones.per_zone.stores import ready_nodes

EVEN = {f"app-eu-west-1{zone}": {zone} for zone in "abc"}
ALL_ZONES = {name: set("abc") for name in EVEN}
ADDRESSES = (f"10.244.{n // 250}.{n % 250 + 1}" for n in itertools.count())


def slices(space, service="app"):
    return list(
        space.cluster.list(space.url("endpointslices"), {"labelSelector": f"kubernetes.io/service-name={service}"})
    )


def endpoints(space, service="app"):
    return [endpoint for each in slices(space, service) for endpoint in each["endpoints"] or ()]


def set_ready(space, name, ready=True):
    pod = space.pod(name)
    space.plane.mark_running(pod, pod["status"].get("podIP") or next(ADDRESSES), ready=ready)


def add_pod(space, zone, **metadata):
    space.create(make_pod(zone, command=None, labels={"app": "app"}, spec={"nodeName": f"worker-{zone}"}, **metadata))
    set_ready(space, zone)


def deploy(space, mode, zones="abc", name="app"):
    for zone in zones:
        add_pod(space, zone)
    service = make_service(name, selector={"app": "app"})
    service["metadata"]["annotations"] = {names.PER_ZONE: mode}
    space.create(service)


def children(space):
    found = space.cluster.list(space.url("services"), {"labelSelector": names.ZONE_OF})
    return {each["metadata"]["name"]: each for each in found}


def served(space):
    """The names of each per-zone Service's ready pods."""
    return {
        name: {each["targetRef"]["name"] for each in endpoints(space, name) if each["conditions"]["ready"]}
        for name in children(space)
    }


def wait_until_serving(space, want, seconds=40):
    wait_for(f"{want}", lambda: served(space) == want, seconds)


def events(space, reason):
    return [each["message"] for each in space.cluster.list(space.url("events"), {"fieldSelector": f"reason={reason}"})]


def wait_until_reconciled(space, controller):
    """Until the per-zone controller knows the children and their servers as they are stored, and has nothing to do."""

    def knows(name):
        stored = sorted(each["nodeName"] for each in endpoints(space, name) if each["conditions"]["ready"])
        return stored == sorted(ready_nodes(controller._stores.slices.indexed(space.name, name)))

    def is_reconciled():
        stored, known = children(space), controller._stores.children.indexed(space.name, "app")
        return (
            {each["metadata"]["resourceVersion"] for each in stored.values()} == {each.version for each in known}
            and all(map(knows, ["app", *stored]))
            and not has_work([controller._queue], 1.5)
        )

    wait_for("the controller to rest", is_reconciled, 30)
