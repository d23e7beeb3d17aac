"""Does the webhook for EndpointSlices answer, and at once? It fails open, so only a dry run can tell."""

import time
from collections.abc import Sequence

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.kube.objects import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME, annotations_of
from webhook.kube.workloads import Owner
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.zones.audit.guarded import GuardedService
from webhook.zones.rules.settings import GUARDED

WEBHOOK_TIMEOUT = 1
ANSWERS_WANTED = 3  # the calls may go to different replicas
TRIES, PAUSE = 8, 0.5  # a label that was set just now takes a moment


def send_test_slice(exam: Examination, services: Sequence[GuardedService]) -> Diagnosis:
    here = f" in {exam.asked_namespace}" if exam.asked_namespace else ""
    if not services:
        return Diagnosis(Grade.SKIP, f"no Service{here} is guarded yet")
    routed = [each for each in services if each.routed.is_routed]
    waiting = [each for each in services if _waits_for_hints(each)]
    try:
        if routed or waiting:
            return _expect_record(exam, min(routed or waiting, key=lambda each: not each.routed.needs_routing).owner)
        # The webhook leaves these slices as they are, but Kubernetes still waits for it.
        if all(_send(exam, services[0].owner)[1] >= WEBHOOK_TIMEOUT for _ in range(ANSWERS_WANTED)):
            return _hangs(exam)
    except ApiError as error:
        return Diagnosis(Grade.WARN, f"not checked: {error}", "run doctor as someone who may create EndpointSlices")
    return Diagnosis(Grade.SKIP, f"no guarded Service{here} gets hints now, so there were none to test")


def _waits_for_hints(service: GuardedService) -> bool:
    routed = service.routed
    return routed.needs_routing and not routed.is_left_out and not routed.clients.are_hidden


def _expect_record(exam: Examination, service: Owner) -> Diagnosis:
    """The webhook gives a new slice the annotation that the leader has put on the Service's other slices."""
    test_slice, answers = f"a test EndpointSlice of {service.name} in {service.namespace}", 0
    for _ in range(TRIES):
        has_record, seconds = _send(exam, service)
        if has_record:
            answers += 1
            if answers == ANSWERS_WANTED:
                return Diagnosis(Grade.OK, f"the webhook answered for {test_slice}")
        elif seconds >= WEBHOOK_TIMEOUT:
            return _hangs(exam)
        else:
            time.sleep(PAUSE)
    message = f"{test_slice} came back unchanged, so traffic is not kept in its zone"
    return Diagnosis(Grade.FAIL, message, "mend the failures above; if there are none, read the leader's log")


def _send(exam: Examination, service: Owner) -> tuple[bool, float]:
    """Whether the slice came back with the record, and after how many seconds."""
    labels = {SERVICE_NAME: service.name, MANAGED_BY: KUBERNETES_CONTROLLER, names.ZONE_ROUTING: GUARDED}
    canary = {"metadata": {"generateName": "podwright-doctor-", "labels": labels}, "addressType": "IPv4"}
    began = time.monotonic()
    created = exam.cluster.send("POST", path("endpointslices", service.namespace), {"dryRun": "All"}, canary)
    return names.CLIENTS_RECORD in annotations_of(created), time.monotonic() - began


def _hangs(exam: Examination) -> Diagnosis:
    message = "the webhook for EndpointSlices hangs, which delays the endpoints of every Service in the cluster"
    fix = f"{exam.kubectl} rollout restart deployment podwright; if it still hangs, check firewalls"
    return Diagnosis(Grade.FAIL, message, fix)
