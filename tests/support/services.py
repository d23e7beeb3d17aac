"""Services and their endpoints on a real cluster."""

import itertools

from tests.objects import make_pod, make_service
from webhook.policy import names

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
