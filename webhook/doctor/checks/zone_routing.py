"""Does zone routing work where it is asked for, and does its webhook answer at once?"""

import time
from collections.abc import Iterator

from webhook.audit.finding import Result
from webhook.audit.guarded import GuardedNamespace, GuardedService
from webhook.audit.rules import zone_routing
from webhook.cluster.errors import ApiError
from webhook.cluster.paths import path
from webhook.doctor.diagnosis import Diagnosis, Grade
from webhook.doctor.examination import Examination
from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.slices import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME
from webhook.policy import names
from webhook.policy.routing.settings import FIRST_MINOR_WITH_HINTS, GUARDED

MOST_SHOWN = 20
LEFT_TO_THE_AUDIT = "always-borrows", "no-zone"  # these are about workloads and nodes, not about podwright
WEBHOOK_TIMEOUT = 1
ANSWERS_WANTED = 3  # the calls may go to different replicas
TRIES, PAUSE = 8, 0.5  # a label that was set just now takes a moment


def check(exam: Examination) -> Iterator[Diagnosis]:
    namespaces = list(_labelled_namespaces(exam))
    findings = (each for namespace in namespaces for each in zone_routing.RULE.check(namespace))
    warnings = [each for each in findings if each.result is Result.WARN and each.reason not in LEFT_TO_THE_AUDIT]
    for each in warnings[:MOST_SHOWN]:
        assert each.about
        where = "" if each.about.kind == "Namespace" else f" in {each.about.namespace}"
        yield Diagnosis(Grade.WARN, f"{each.about.kind}/{each.about.name}{where}: {each.message}", each.fix)
    if exam.install.config.zones.routing:
        in_scope = (each for namespace in namespaces if namespace.in_scope for each in namespace.services.values())
        service = next((each for each in in_scope if not each.left_alone), None)
        here = f" in {exam.asked_namespace}" if exam.asked_namespace else ""
        yield _dry_run(exam, service) if service else Diagnosis(Grade.SKIP, f"no Service{here} is guarded yet")


def _labelled_namespaces(exam: Examination) -> Iterator[GuardedNamespace]:
    """Those with the label on themselves or on a Service."""
    cluster, install = exam.cluster, exam.install
    labelled = cluster.list(
        path("services", exam.asked_namespace), {"labelSelector": names.ZONE_ROUTING}, metadata=True
    )
    with_services = {each["metadata"]["namespace"] for each in labelled}
    for namespace in [exam.asked] if exam.asked else exam.active_namespaces:
        name = namespace["metadata"]["name"]
        if name in with_services or names.ZONE_ROUTING in labels_of(namespace):
            in_scope = install.known_scope(namespace)
            is_old = cluster.minor_version() < FIRST_MINOR_WITH_HINTS
            found = GuardedNamespace(install.of_namespace(namespace), in_scope, is_old, not install.may_route)
            for service in cluster.list(path("services", name)):
                found.add_service(service)
            for endpoint_slice in cluster.list(path("endpointslices", name)):
                found.add_slice(endpoint_slice, {})
            yield found


def _dry_run(exam: Examination, service: GuardedService) -> Diagnosis:
    """The webhook gives a new slice the annotation that the leader has put on the Service's other slices."""
    namespace, name = service.owner.namespace, service.owner.name
    labels = {SERVICE_NAME: name, MANAGED_BY: KUBERNETES_CONTROLLER, names.ZONE_ROUTING: GUARDED}
    canary = {"metadata": {"generateName": "podwright-doctor-", "labels": labels}, "addressType": "IPv4"}
    answers = 0
    for _ in range(TRIES):
        began = time.monotonic()
        try:
            created = exam.cluster.send("POST", path("endpointslices", namespace), {"dryRun": "All"}, canary)
        except ApiError as error:
            return Diagnosis(Grade.WARN, f"not checked: {error}", "run doctor as someone who may create EndpointSlices")
        if names.CLIENTS_RECORD in annotations_of(created):
            answers += 1
            if answers == ANSWERS_WANTED:
                return Diagnosis(Grade.OK, f"the webhook answered for a test EndpointSlice of {name} in {namespace}")
        elif time.monotonic() - began >= WEBHOOK_TIMEOUT:
            message = "the webhook for EndpointSlices hangs, which delays the endpoints of every Service in the cluster"
            fix = f"{exam.kubectl} rollout restart deployment podwright; if it still hangs, check firewalls"
            return Diagnosis(Grade.FAIL, message, fix)
        else:
            time.sleep(PAUSE)
    message = f"a test EndpointSlice of {name} in {namespace} came back unchanged, so traffic is not kept in its zone"
    return Diagnosis(Grade.FAIL, message, "mend the failures above; if there are none, read the leader's log")
