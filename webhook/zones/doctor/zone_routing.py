"""Does zone routing work where it is asked for?

The webhook for EndpointSlices fails open, so only dry runs can tell. A new slice must come back at once with
podwright's annotation. A patch that changes nothing passes through every webhook too, so it must come back with the
hints that podwright's own rule gives. If it does not, another webhook overwrites them.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import jsonpatch

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import ApiError, Conflict, Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME, Object, annotations_of, labels_of
from webhook.kube.workloads import Owner
from webhook.reports.diagnosis import Diagnosis, Grade, fail, first_few, graded, not_checked, ok, skip
from webhook.reports.finding import Result
from webhook.reports.problem import NextStep
from webhook.zones.audit.guarded import GuardedNamespace, GuardedService, survey_services, zone_routing
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.patches import hint_operations
from webhook.zones.rules.settings import GUARDED, read_settings
from webhook.zones.rules.slices import read_slice
from webhook.zones.survey import Survey, Unmeasured

MOST_SHOWN = 20
LEFT_TO_THE_AUDIT = "always-borrows", "no-zone"  # these are about workloads and nodes, not about podwright
WEBHOOK_TIMEOUT = 1
ANSWERS_WANTED = 3  # the calls may go to different replicas
RECORD_TRIES = 8  # a label that was set just now takes a moment
PAUSE = 0.5
MOST_TESTED = 20
HINT_TRIES = 6  # a replica's cache may be a moment behind, so only a difference that lasts counts
CONFLICT_TRIES = 5


def check(exam: Examination) -> Iterator[Diagnosis]:
    survey = Survey(exam.cluster, exam.asked_namespace, meter_enabled=exam.install.meter_enabled)
    namespaces = _read_namespaces(exam, survey)
    findings = [
        each
        for namespace in namespaces
        for each in zone_routing.check(namespace)
        if each.code == "hints-unread" or (each.result is Result.WARN and each.code not in LEFT_TO_THE_AUDIT)
    ]
    for each in sorted(findings, key=lambda each: each.result.rank)[:MOST_SHOWN]:
        assert each.about
        where = "" if each.about.kind == "Namespace" else f" in {each.about.namespace}"
        grade = Grade.WARN if each.result is Result.WARN else Grade.SKIP
        yield graded(grade, each.cause, each.next_step, f"{each.about.kind}/{each.about.name}{where}")
    if not exam.install.config.zones.routing:
        return
    services = [each for namespace in namespaces for each in namespace.services if not each.routed.left_alone]
    answer = _send_test_slice(exam, services)
    if answer.grade is Grade.OK:
        answer = _find_overwritten_hints(exam, survey, services) or answer
    yield answer


def routed_namespaces(exam: Examination) -> list[str]:
    """Those in which the namespace or a Service has zone routing."""
    if not exam.install.config.zones.routing:
        return []
    services = (each for each in exam.services_with_routing_label if labels_of(each)[names.ZONE_ROUTING] == GUARDED)
    with_services = {each["metadata"]["namespace"] for each in services}
    return [
        each["metadata"]["name"]
        for each in filter(exam.routing_in_scope, exam.namespaces_with_routing_label)
        if each["metadata"]["name"] in with_services or labels_of(each).get(names.ZONE_ROUTING) == GUARDED
    ]


def _read_namespaces(exam: Examination, survey: Survey) -> list[GuardedNamespace]:
    found = {}
    for namespace in exam.namespaces_with_routing_label:
        name = namespace["metadata"]["name"]
        found[name] = GuardedNamespace(
            exam.install.of_namespace(namespace),
            exam.routing_in_scope(namespace),
            exam.routing_is_off,
        )
        for service in exam.cluster.list(path("services", name)):
            found[name].add_service(service)
    slices = (each for name in found if found[name].asking for each in exam.cluster.list(path("endpointslices", name)))
    survey_services(survey, found, slices)
    return list(found.values())


def _send_test_slice(exam: Examination, services: Sequence[GuardedService]) -> Diagnosis:
    here = f" in {exam.asked_namespace}" if exam.asked_namespace else ""
    if not services:
        return skip(f"no Service{here} is guarded yet")
    routed = [each for each in services if each.routed.is_routed]
    waiting = [each for each in services if _waits_for_hints(each)]
    try:
        if routed or waiting:
            return _expect_record(exam, min(routed or waiting, key=lambda each: not each.routed.needs_routing).owner)
        # The webhook leaves these slices as they are, but Kubernetes still waits for it.
        if all(_send(exam, services[0].owner)[1] >= WEBHOOK_TIMEOUT for _ in range(ANSWERS_WANTED)):
            return _hangs(exam)
    except ApiError as error:
        return not_checked(error, "run doctor as someone who may create EndpointSlices")
    return skip(f"no guarded Service{here} gets hints now, so there were none to test")


def _waits_for_hints(service: GuardedService) -> bool:
    """With the meter on, the leader may know from newer counts than the stored ones that hints would gain nothing."""
    if service.unmeasured is not Unmeasured.METER_OFF:
        return False
    routed = service.routed
    return routed.needs_routing and not routed.is_left_out and not routed.clients.are_hidden


def _expect_record(exam: Examination, service: Owner) -> Diagnosis:
    """The webhook gives a new slice the annotation that the leader has put on the Service's other slices."""
    test_slice, answers = f"a test EndpointSlice of {service.name} in {service.namespace}", 0
    for _ in range(RECORD_TRIES):
        has_record, seconds = _send(exam, service)
        if has_record:
            answers += 1
            if answers == ANSWERS_WANTED:
                return ok(f"the webhook answered for {test_slice}")
        elif seconds >= WEBHOOK_TIMEOUT:
            return _hangs(exam)
        else:
            time.sleep(PAUSE)
    message = f"{test_slice} came back unchanged, so traffic is not kept in its zone"
    return fail(message, "mend the failures above; if there are none, read the leader's log")


def _send(exam: Examination, service: Owner) -> tuple[bool, float]:
    """Whether the slice came back with the record, and after how many seconds."""
    labels = {SERVICE_NAME: service.name, MANAGED_BY: KUBERNETES_CONTROLLER, names.ZONE_ROUTING: GUARDED}
    canary = {"metadata": {"generateName": "podwright-doctor-", "labels": labels}, "addressType": "IPv4"}
    began = time.monotonic()
    created = exam.cluster.send("POST", path("endpointslices", service.namespace), {"dryRun": "All"}, canary)
    return names.CLIENTS_RECORD in annotations_of(created), time.monotonic() - began


def _hangs(exam: Examination) -> Diagnosis:
    message = "the webhook for EndpointSlices hangs, which delays the endpoints of every Service in the cluster"
    command = f"{exam.kubectl} rollout restart deployment podwright"
    return fail(message, NextStep(f"{command}; if it still hangs, check firewalls", command))


def _find_overwritten_hints(exam: Examination, survey: Survey, services: Sequence[GuardedService]) -> Diagnosis | None:
    suspects = sorted((each for each in services if each.routed.is_routed), key=_has_wanted_hints)[:MOST_TESTED]
    try:
        for attempt in range(HINT_TRIES):
            time.sleep(PAUSE if attempt else 0)
            if not (suspects := [each for each in suspects if _comes_back_changed(exam, survey, each)]):
                return None
    except ApiError as error:
        advice = "run doctor as someone who may patch EndpointSlices"
        return not_checked(f"whether another webhook overwrites hints: {error}", advice)
    which = first_few([f"{each.owner.name} in {each.owner.namespace}" for each in suspects])
    culprit = " or ".join(_other_webhooks(exam)) or "the other webhook or mutating policy"
    fix = f"make {culprit} leave those EndpointSlices alone, or label the Services {names.ZONE_ROUTING}=none"
    return fail(f"another webhook overwrites the hints of {which}, so no limit is kept", fix)


def _has_wanted_hints(service: GuardedService) -> bool:
    """For the ceilings on its slices, which the webhook goes by. The stored counts may be minutes older."""
    routed = replace(service.routed, clients=Clients(service.routed.recorded[0]))
    return all(each == routed.hinted(each) for each in routed.slices)


def _comes_back_changed(exam: Examination, survey: Survey, service: GuardedService) -> bool:
    """A write that comes in between proves nothing. The leader makes many while its hints are being overwritten."""
    for _ in range(CONFLICT_TRIES):
        with suppress(Conflict, NotFound):
            return _dry_run_differs(exam, survey, service)
    return False


def _dry_run_differs(exam: Examination, survey: Survey, service: GuardedService) -> bool:
    cluster, namespace, name = exam.cluster, service.owner.namespace, service.owner.name
    settings = read_settings(cluster.get(path("services", namespace, name)))
    stored = list(cluster.list(path("endpointslices", namespace), {"labelSelector": f"{SERVICE_NAME}={name}"}))
    slices, config = [read_slice(each) for each in stored], exam.install.config
    for each, this in zip(stored, slices, strict=True):
        if not this.is_routed:
            continue
        others = [other for other in slices if other is not this]
        operations = hint_operations(
            each, each, others, settings, survey.zone_of, config.zones.max_load, is_metered=config.meter.enabled
        )
        answer = cluster.merge(
            path("endpointslices", namespace, this.name),
            {"metadata": {"resourceVersion": this.version}},
            query={"dryRun": "All"},
        )
        if read_slice(answer).servers != read_slice(jsonpatch.apply_patch(each, operations)).servers:
            return True
    return False


def _other_webhooks(exam: Examination) -> list[str]:
    try:
        configurations = list(exam.cluster.list(path("mutatingwebhookconfigurations")))
    except Forbidden:
        return []
    return [
        f"the MutatingWebhookConfiguration {each['metadata']['name']}"
        for each in configurations
        if each["metadata"]["name"] != names.INSTALL_NAME and any(map(_sees_slices, each.get("webhooks") or ()))
    ]


def _sees_slices(webhook: Object) -> bool:
    return any(
        {"discovery.k8s.io", "*"} & {*rule["apiGroups"]} and {"endpointslices", "*", "*/*"} & {*rule["resources"]}
        for rule in webhook.get("rules") or ()
    )
