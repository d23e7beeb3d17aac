"""Running the checks in order."""

from collections.abc import Callable, Iterator, Sequence

from webhook import progress
from webhook.audit.doctor.checks import (
    admission_policy,
    ca_bundle,
    config,
    dry_run,
    leader,
    namespaces,
    node_startup,
    permissions,
    rehearsal,
    reload,
    replicas,
    webhooks,
    workloads,
)
from webhook.core.checks.examination import OWN_VERSION, Examination
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.rbac import Permission
from webhook.reports.diagnosis import Diagnosis, Grade, not_checked
from webhook.topology.doctor import nodes
from webhook.zones.doctor import old_hints, zone_routing, zone_services

CHECKS: dict[str, Callable[[Examination], Diagnosis | Iterator[Diagnosis]]] = {
    "webhook": webhooks.check,
    "config": config.check,
    "replicas": replicas.check,
    "reload": reload.check,
    "caBundle": ca_bundle.check,
    "permissions": permissions.check,
    "policy": admission_policy.check,
    "leader": leader.check,
    "namespaces": namespaces.check,
    "dry run": dry_run.check,
    "nodes": nodes.check,
    "startup": node_startup.check,
    "workloads": workloads.check,
    "routing": zone_routing.check,
    "hints": old_hints.check,
    "zones": zone_services.check,
    "rehearsal": rehearsal.check,
}


def diagnose(
    cluster: Cluster, namespace: str | None, needed: Sequence[Permission], *, rehearse_all: bool = False
) -> Iterator[tuple[str, Diagnosis]]:
    exam = Examination(cluster, namespace, needed)
    rehearse = rehearsal.check_everywhere if rehearse_all else rehearsal.check
    checks = CHECKS | {"rehearsal": rehearse}
    if not exam.installed:
        absent = "there is no MutatingWebhookConfiguration podwright"
        checks = {"hints": old_hints.check}
        if namespace or rehearse_all:
            yield "webhook", Diagnosis(Grade.WARN, f"{absent}, so this is only a rehearsal", "install podwright")
            checks["rehearsal"] = rehearse
        else:
            yield "webhook", Diagnosis(Grade.FAIL, absent, "install podwright")
    elif exam.other_version:
        unfit = ["webhook", "config", "permissions", "nodes", "startup", "routing"]
        checks = {name: check for name, check in checks.items() if name not in unfit}
        message = f"the install is {exam.other_version} and this command is {OWN_VERSION}, so these checks are left out"
        yield "version", Diagnosis(Grade.WARN, f"{message}: {', '.join(unfit)}", "upgrade the older of the two")
    if namespace and exam.asked is None:
        yield "namespaces", Diagnosis(Grade.FAIL, f"{namespace} does not exist", "see kubectl get namespaces")
        return
    for name, check in checks.items():
        progress.report(f"Checking: {name}")
        try:
            found = check(exam)
            for diagnosis in [found] if isinstance(found, Diagnosis) else found:
                yield name, diagnosis
        except Forbidden as error:
            yield name, not_checked(error)
