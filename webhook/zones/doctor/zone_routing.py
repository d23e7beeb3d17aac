"""Does zone routing work where it is asked for, and do podwright's hints reach the slices?"""

from collections.abc import Iterator

from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.reports.finding import Result
from webhook.zones.audit import zone_routing
from webhook.zones.audit.guarded import GuardedNamespace, survey_services
from webhook.zones.doctor.overwritten_hints import find_overwritten_hints
from webhook.zones.doctor.slice_canary import send_test_slice
from webhook.zones.survey import Survey

MOST_SHOWN = 20
LEFT_TO_THE_AUDIT = "always-borrows", "no-zone"  # these are about workloads and nodes, not about podwright


def check(exam: Examination) -> Iterator[Diagnosis]:
    survey = Survey(exam.cluster, exam.asked_namespace)
    namespaces = _read_namespaces(exam, survey)
    findings = [
        each
        for namespace in namespaces
        for each in zone_routing.RULE.check(namespace)
        if each.code == "hints-unread" or (each.result is Result.WARN and each.code not in LEFT_TO_THE_AUDIT)
    ]
    for each in sorted(findings, key=lambda each: each.result.rank)[:MOST_SHOWN]:
        assert each.about
        where = "" if each.about.kind == "Namespace" else f" in {each.about.namespace}"
        grade = Grade.WARN if each.result is Result.WARN else Grade.SKIP
        yield Diagnosis(grade, f"{each.about.kind}/{each.about.name}{where}: {each.cause}", str(each.next_step))
    if not exam.install.config.zones.routing:
        return
    services = [each for namespace in namespaces for each in namespace.services if not each.routed.left_alone]
    answer = send_test_slice(exam, services)
    if answer.grade is Grade.OK:
        answer = find_overwritten_hints(exam, survey, services) or answer
    yield answer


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
    survey_services(exam.cluster, survey, found, slices)
    return list(found.values())
