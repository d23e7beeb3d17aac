"""Would anything refuse podwright's changes? With -n or -A for every workload, else for those that lack a pod."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from webhook import progress
from webhook.audit.doctor.rehearsal_requests import Rehearsal
from webhook.audit.doctor.specimens import binding_refusal, specimens_in
from webhook.core.checks.events import FAILED_CREATE
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import namespace_in_scope, skips_owner
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import controller_of, dig
from webhook.kube.types import Namespace
from webhook.reports.diagnosis import Diagnosis, Grade, not_checked, ok, skip


def check(exam: Examination) -> Iterator[Diagnosis]:
    if exam.all_namespaces:
        yield from _rehearse_everywhere(exam)
    elif exam.asked:
        yield from _rehearse(exam, exam.asked)
    elif exam.installed:
        yield from _rehearse_failing(exam)


def _rehearse_failing(exam: Examination) -> Iterator[Diagnosis]:
    failing: dict[str, set[str]] = defaultdict(set)
    for event in exam.cluster.list(path("events"), {"fieldSelector": f"reason={FAILED_CREATE}"}):
        failing[event["metadata"]["namespace"]].add(dig(event, "involvedObject", "uid"))
    for pod in exam.cluster.list(path("pods"), {"fieldSelector": "spec.nodeName="}):
        if binding_refusal(pod):
            failing[pod["metadata"]["namespace"]].add(controller_of(pod).get("uid") or pod["metadata"]["uid"])
    for name, namespace in exam.examined_namespaces.items():
        if name in failing:
            yield from _rehearse(exam, namespace, failing[name])


def _rehearse_everywhere(exam: Examination) -> Iterator[Diagnosis]:
    """In the namespaces that are in scope, and those that the config `namespaces: all` would add."""
    widest = exam.install.config.model_copy(update={"namespaces": "all"})
    said_nothing = True
    for namespace in exam.active_namespaces:
        if not (exam.install.in_scope(namespace) or namespace_in_scope(namespace, widest, exam.own_namespace)):
            continue
        try:
            found = [each for each in _rehearse(exam, namespace) if each.grade != Grade.SKIP]
        except Forbidden as error:
            found = [not_checked(error)]
        said_nothing = said_nothing and not found
        yield from found
    if said_nothing:
        yield skip("no namespace has a workload to rehearse")


def _rehearse(exam: Examination, namespace: Namespace, only: set[str] | None = None) -> Iterator[Diagnosis]:
    name = namespace["metadata"]["name"]
    specimens = [
        each
        for each in specimens_in(exam.cluster, name)
        if (only is None or each.uids & only) and not skips_owner(each.pod, exam.install.config)
    ]
    rehearsal = Rehearsal(exam, namespace)
    clean = True
    for specimen in progress.counted(f"Rehearsing workloads in {name}", specimens):
        for diagnosis in rehearsal.run(specimen):
            clean = False
            yield replace(diagnosis, subject=f"{specimen.title} in {name}")
    if clean and specimens:
        counts = f"new pods: {len(specimens)}, label patches: {rehearsal.label_patches}"
        gap = "" if rehearsal.may_bind else "; scheduling was not checked, since you may not create Bindings"
        yield ok(f"nothing in {name} refuses podwright's changes ({counts}){gap}")
    elif clean and only is None:
        yield skip(f"{name} has no workload to rehearse")
