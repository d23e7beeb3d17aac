"""When a rewritten probe that never passed counts as evidence, and when its pod may be replaced."""

from webhook.config import Config
from webhook.kube.objects import controller_of, is_ready, seconds
from webhook.kube.types import Pod
from webhook.probes.rules.evidence import REFRESH_AFTER, Evidence, Observation, Reachability, Subject, subject_of
from webhook.probes.rules.record import Rewritten, rewritten_probes
from webhook.probes.rules.timing import is_stalled, never_ready

GRACE = 45  # for a slow server to pass after all, and longer than another replica's evidence can lag


def server_behind(pod: Pod, native: Rewritten, config: Config) -> Subject:
    return subject_of(pod["metadata"]["namespace"], pod, native.container, native.original["grpc"]["port"], config)


def stall_is_news(pod: Pod, known: Observation | None, now: float) -> bool:
    """A pod that stays stuck must not undo, at every sweep, the proof that a later pod gave."""
    if known is None:
        return True
    if known.result is Reachability.PROVED:
        return known.found <= _created(pod)
    return known.result is Reachability.STALLED and now - known.seen >= REFRESH_AFTER


def replaceable_from(pod: Pod, evidence: Evidence, config: Config, now: float) -> float | None:
    """When deleting the pod brings one with an exec probe. None if it must stay."""
    if not controller_of(pod) or pod["spec"].get("restartPolicy") != "Always" or is_ready(pod) or not never_ready(pod):
        return None
    times = []
    for native in rewritten_probes(pod):
        server = server_behind(pod, native, config)
        known = evidence.observations.get(server)
        if not known or known.result is Reachability.PROVED or known.once_proved or not is_stalled(pod, native, now):
            continue
        # If the pod is native in spite of evidence that predates it, its successor would be too.
        if all(_created(pod) <= seen.found for seen in (known, evidence.carried_over(server)) if seen):
            times.append(known.found + GRACE)
    return min(times, default=None)


def _created(pod: Pod) -> float:
    return seconds(pod["metadata"]["creationTimestamp"])
