"""Does every per-zone Service exist and have endpoints, and would a policy refuse a new one?"""

from collections import defaultdict
from collections.abc import Iterator

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import ApiError, Conflict
from webhook.kube.client.paths import path
from webhook.kube.inventory import Inventory
from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.types import Service
from webhook.kube.workloads import Owner
from webhook.reports.diagnosis import Diagnosis, fail, not_checked, ok, warn
from webhook.reports.finding import Result
from webhook.zones.audit.per_zone import zone_services
from webhook.zones.audit.services import NamespaceServices, slim_service
from webhook.zones.rules.managed_services import is_managed, wanted_service
from webhook.zones.rules.per_zone_services import why_not_splittable

MOST_SHOWN = 20  # for one namespace
_COPY = (
    "if it asks for a label or an annotation, put that on the parent Service, "
    "and list its key in the chart value config.zones.copyLabels or config.zones.copyAnnotations"
)


def check(exam: Examination) -> Iterator[Diagnosis]:
    """It looks outside the scope too, where a namespace that opted out still has podwright's Services."""
    by_namespace = _services_by_namespace(exam)
    if not by_namespace:
        return
    node_zones = {
        node["metadata"]["name"]: exam.install.config.facts_of(labels_of(node)).get(names.ZONE, "")
        for node in exam.cluster.list(path("nodes"), metadata=True)
    }
    found = []
    for namespace, services in by_namespace.items():
        found += _faults(exam, namespace, services, node_zones)[:MOST_SHOWN]
        if exam.asked_namespace or namespace in exam.examined_namespaces:
            found += _rehearse(exam, services, set(node_zones.values()) - {""})
    yield from found or [ok("no per-zone Service is missing, empty or refused")]


def _services_by_namespace(exam: Examination) -> dict[str, list[Service]]:
    """Of the namespaces that have per-zone Services, or ask for them."""
    wanted = set()
    for service in exam.cluster.list(path("services", exam.asked_namespace), metadata=True):
        namespace = service["metadata"]["namespace"]
        involved = names.PER_ZONE in annotations_of(service) or names.ZONE_OF in labels_of(service)
        if involved and (exam.asked_namespace or namespace in exam.examined_namespaces or is_managed(service)):
            wanted.add(namespace)
    return {namespace: list(exam.cluster.list(path("services", namespace))) for namespace in sorted(wanted)}


def _faults(exam: Examination, name: str, services: list[Service], node_zones: dict[str, str]) -> list[Diagnosis]:
    namespace = exam.asked or exam.cluster.get(path("namespaces", name=name))
    in_scope = exam.install.known_scope(namespace)
    slim = {
        Owner(name, "Service", each["metadata"]["name"], "v1"): kept
        for each in services
        if (kept := slim_service(each["metadata"]["name"], each))
    }
    zones = set(node_zones.values()) - {""}
    audited = NamespaceServices(exam.install.of_namespace(namespace), slim, in_scope, live=True, zones=zones)
    for _, pod in Inventory.of(exam.cluster, name).pods():
        audited.add_pod(pod, node_zones.get(pod["spec"].get("nodeName", ""), ""))
    return [
        (fail if each.result is Result.FAIL else warn)(
            each.cause, each.next_step, f"Service/{each.about.name} in {name}"
        )
        for each in sorted(zone_services.check(audited), key=lambda each: each.result.rank)
        if each.about
    ]


def _rehearse(exam: Examination, services: list[Service], zones: set[str]) -> list[Diagnosis]:
    """One zone of each parent, and by preference one that has no Service yet."""
    served = defaultdict(set)
    for service in services:
        served[labels_of(service).get(names.ZONE_OF)].add(labels_of(service).get(names.ZONE))
    found = []
    for parent in services:
        name, namespace = parent["metadata"]["name"], parent["metadata"]["namespace"]
        if not zones or names.PER_ZONE not in annotations_of(parent) or why_not_splittable(parent):
            continue
        wanted = wanted_service(parent, min(zones - served[name] or zones), True, exam.install.config.zones)
        try:
            exam.cluster.send("POST", path("services", namespace), {"dryRun": "All"}, wanted)
        except Conflict:  # admission comes first, so it has accepted the Service
            pass
        except ApiError as error:
            if 'cannot create resource "services"' in str(error):
                fix = "run doctor as someone who may create Services"
                return [not_checked(f"a new Service in {namespace}: {error}", fix)]
            is_over_quota = "exceeded quota" in str(error)
            if zones <= served[name] and is_over_quota:
                continue  # it has all its Services, and only this extra one does not fit
            fix = "raise that quota" if is_over_quota else _COPY
            found.append(fail(f"a per-zone Service would be refused: {error}", fix, f"Service/{name} in {namespace}"))
            if len(found) == MOST_SHOWN:
                break
    return found
