"""Noticing that an operator replaces the same pod again and again.

An operator that compares a live pod with what it sent deletes the pod, and sends the same spec again. An upgrade sends
another spec, a restart replaces each pod only once, and a CI runner's pods get to run and have names of their own.
"""

import hashlib
import re

import orjson
from cachetools import TTLCache

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import OwnerConflict, OwnerKey, StepBackStage
from webhook.kube.objects import annotations_of, containers_of, dig, is_finished, seconds
from webhook.kube.types import Pod
from webhook.probes.rules.record import is_rewritten

FIRST_SIGN, FURTHER_SIGN = 3, 2  # replacements in a row, before and after podwright has stepped back
LONGEST_LIFETIME = 300  # seconds. A pod that lived longer was accepted by its operator.
LASTS = {
    StepBackStage.SPECS_LEFT_ALONE: 24 * 3600,
    StepBackStage.PODS_LEFT_ALONE: 24 * 3600,
    StepBackStage.RESUMED: 3600,
}
MOST_REMEMBERED = 10_000
_TOKEN_VOLUME = re.compile(rb"kube-api-access-\w{5}")  # the API server draws a new suffix for each pod


class Replacements:
    """It must see each pod of an operator appear, and go. Not for several threads."""

    def __init__(self) -> None:
        # By a pod's UID: the deletions in a row that led to it.
        self._predecessors: TTLCache[str, int] = TTLCache(MOST_REMEMBERED, LONGEST_LIFETIME)
        # By likeness: the same count for each deleted pod that has no successor yet.
        self._vacancies: TTLCache[bytes, list[int]] = TTLCache(MOST_REMEMBERED, LONGEST_LIFETIME)

    def pod_appeared(self, pod: Pod, owner: OwnerKey) -> None:
        vacancies = self._vacancies.get(_likeness(pod, owner, by_name=True))
        vacancies = vacancies or self._vacancies.get(_likeness(pod, owner, by_name=False))
        self._predecessors[pod["metadata"]["uid"]] = vacancies.pop() if vacancies else 0

    def pod_deleted(self, pod: Pod, owner: OwnerKey) -> int:
        """How many pods like it have now been deleted in a row. Each counts once."""
        before = self._predecessors.pop(pod["metadata"]["uid"], None)
        if before is None or is_finished(pod) or _was_evicted(pod):
            return 0
        by_name = dig(pod, "status", "phase") == "Running"
        likeness = _likeness(pod, owner, by_name=by_name)
        self._vacancies[likeness] = [*self._vacancies.get(likeness, [])[-100:], before + 1]
        return before + 1


def _likeness(pod: Pod, owner: OwnerKey, *, by_name: bool) -> bytes:
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    text = orjson.dumps([owner, by_name and pod["metadata"]["name"], spec], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(_TOKEN_VOLUME.sub(b"", text)).digest()[:16]


def _was_evicted(pod: Pod) -> bool:
    return any(each["type"] == "DisruptionTarget" for each in dig(pod, "status", "conditions") or ())


def next_conflict(
    pod: Pod, in_a_row: int, known: OwnerConflict | None, view: NamespaceView, now: float
) -> OwnerConflict | None:
    """After this pod was deleted. Each stage leaves out what the pod still had of ours. None if nothing changes."""
    lifetime = max(0, int(now - seconds(pod["metadata"]["creationTimestamp"])))
    if _has_our_spec(pod, view):
        stage = StepBackStage.SPECS_LEFT_ALONE
    else:
        stage = StepBackStage.PODS_LEFT_ALONE if names.TOPOLOGY_RECORD in annotations_of(pod) else StepBackStage.RESUMED
    if known is None:
        is_due = in_a_row >= FIRST_SIGN and stage is not StepBackStage.RESUMED
    else:
        is_as_often = in_a_row >= FURTHER_SIGN and lifetime <= 3 * known.pod_lifetime + 10
        is_due = is_as_often and list(StepBackStage).index(stage) > list(StepBackStage).index(known.stage)
    return OwnerConflict(stage, int(now + LASTS[stage]), lifetime) if is_due else None


def _has_our_spec(pod: Pod, view: NamespaceView) -> bool:
    env = (entry for _, container in containers_of(pod) for entry in container.get("env") or ())
    return is_rewritten(pod) or any(entry in view.config.env for entry in env)
