"""Finding hints that another webhook overwrites.

A patch that changes nothing still passes through every webhook. So its dry run should come back with the hints that
podwright's own rule gives for the stored slices.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import jsonpatch

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import ApiError, Conflict, Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Object
from webhook.reports.diagnosis import Diagnosis, Grade, first_few
from webhook.zones.audit.guarded import GuardedService
from webhook.zones.rules.patches import hint_operations
from webhook.zones.rules.settings import read_settings
from webhook.zones.rules.slices import read_slice
from webhook.zones.survey import Survey

MOST_TESTED = 20
TRIES, PAUSE = 6, 0.5  # a replica's cache may be a moment behind, so only a difference that lasts counts


def find_overwritten_hints(exam: Examination, survey: Survey, services: Sequence[GuardedService]) -> Diagnosis | None:
    suspects = sorted((each for each in services if each.routed.is_routed), key=_has_wanted_hints)[:MOST_TESTED]
    try:
        for attempt in range(TRIES):
            time.sleep(PAUSE if attempt else 0)
            if not (suspects := [each for each in suspects if _comes_back_changed(exam, survey, each)]):
                return None
    except ApiError as error:
        message = f"not checked: whether another webhook overwrites hints: {error}"
        return Diagnosis(Grade.WARN, message, "run doctor as someone who may patch EndpointSlices")
    which = first_few([f"{each.owner.name} in {each.owner.namespace}" for each in suspects])
    culprit = " or ".join(_other_webhooks(exam)) or "the other webhook or mutating policy"
    fix = f"make {culprit} leave those EndpointSlices alone, or label the Services {names.ZONE_ROUTING}=none"
    return Diagnosis(Grade.FAIL, f"another webhook overwrites the hints of {which}, so no limit is kept", fix)


def _has_wanted_hints(service: GuardedService) -> bool:
    return all(each == service.routed.hinted(each) for each in service.routed.slices)


def _comes_back_changed(exam: Examination, survey: Survey, service: GuardedService) -> bool:
    """False if the Service changes meanwhile, which proves nothing."""
    cluster, namespace, name = exam.cluster, service.owner.namespace, service.owner.name
    with suppress(Conflict, NotFound):
        settings = read_settings(cluster.get(path("services", namespace, name)))
        stored = list(cluster.list(path("endpointslices", namespace), {"labelSelector": f"{SERVICE_NAME}={name}"}))
        slices = [read_slice(each) for each in stored]
        for each, this in zip(stored, slices, strict=True):
            if not this.is_routed:
                continue
            others = [other for other in slices if other is not this]
            operations = hint_operations(
                each, each, others, settings, survey.zone_of, exam.install.config.zones.max_load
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
