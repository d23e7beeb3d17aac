"""Does a Service still have podwright's hints, although nothing keeps them up to date?

They last until Kubernetes next writes the slice. podwright's annotation outlasts them, so it proves nothing by itself.
"""

import time
from collections.abc import Iterator

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, dig
from webhook.kube.types import Service
from webhook.reports.diagnosis import Diagnosis, first_few, warn
from webhook.reports.problem import NextStep
from webhook.zones.rules.settings import asks_for_routing, uses_auto, why_left_alone
from webhook.zones.rules.slices import Slice, read_slice

MOST_SHOWN = 20
TRIES, PAUSE = 6, 0.5  # a running podwright takes a moment to withdraw them


def check(exam: Examination) -> Iterator[Diagnosis]:
    try:
        found = {name: left for name in _namespaces_with_records(exam) if (left := _left_behind(exam, name))}
        for _ in range(TRIES if exam.installed and not exam.routing_is_off else 0):
            time.sleep(PAUSE if found else 0)
            found = {name: left for name in found if (left := _left_behind(exam, name))}
    except Forbidden:
        if exam.installed and exam.install.config.zones.routing:
            raise
        return  # most installs have never routed, and their users need no right to read slices
    for namespace, slices in list(found.items())[:MOST_SHOWN]:
        services = sorted({each.group for each in slices})
        message = (
            f"podwright no longer routes {first_few(services)} in {namespace}, but its old hints steer the traffic"
        )
        # Any change to a Service makes Kubernetes write its slices again. The version makes the value a new one.
        change = f"hints-cleared={slices[0].version} --overwrite"
        yield warn(message, NextStep(command=f"kubectl -n {namespace} annotate service {' '.join(services)} {change}"))


def _namespaces_with_records(exam: Examination) -> list[str]:
    slices = exam.cluster.list(path("endpointslices", exam.asked_namespace), metadata=True)
    return sorted({each["metadata"]["namespace"] for each in slices if names.CLIENTS_RECORD in annotations_of(each)})


def _left_behind(exam: Examination, name: str) -> list[Slice]:
    if (namespace := exam.asked or exam.cluster.find(path("namespaces", name=name))) is None:
        return []
    is_routing = exam.installed and not exam.routing_is_off and exam.routing_in_scope(namespace)
    has_labels = "uid" in namespace["metadata"]  # not if the user may not read it
    unrouted = {
        each["metadata"]["name"]: each
        for each in exam.cluster.list(path("services", name))
        if not is_routing or why_left_alone(each) or (has_labels and not asks_for_routing(each, namespace))
    }
    slices = map(read_slice, exam.cluster.list(path("endpointslices", name)) if unrouted else ())
    return [each for each in slices if each.group in unrouted and has_our_hints(each, unrouted[each.group])]


def has_our_hints(endpoint_slice: Slice, service: Service) -> bool:
    """Whether podwright has routed it, and it has a hint that Kubernetes would not write."""
    if not endpoint_slice.is_routed or uses_auto(service):
        return False
    hints_own_zone = bool(dig(service, "spec", "trafficDistribution"))
    return any(each.hint and not (hints_own_zone and each.hint == (each.zone,)) for each in endpoint_slice.servers)
