"""What a pod's status shows about its native probes.

A probe has stalled if it has used up its time without ever passing. That counts as evidence against rewriting it, and
may let podwright replace the pod.
"""

from typing import Protocol

from webhook.config import Config
from webhook.kube.objects import controller_of, created_at, dig, is_ready, seconds
from webhook.kube.types import Container, ContainerStatus, Pod, Probe, ProbeKind
from webhook.probes.rules.evidence import REFRESH_AFTER, Evidence, Observation, Reachability, Subject, subject_of
from webhook.probes.rules.record import Rewritten, rewritten_probes

GRACE = 45  # for a slow server to pass after all, and longer than another replica's evidence can lag


class PlacedProbe(Protocol):
    """A native probe, with where it is."""

    @property
    def container(self) -> Container: ...

    @property
    def kind(self) -> ProbeKind: ...

    @property
    def probe(self) -> Probe: ...


def unreachable_binds(pod: Pod) -> str:
    """Where a server may listen without the kubelet reaching it. The kubelet dials the pod's first address."""
    is_ipv6 = ":" in (dig(pod, "status", "podIP") or "")
    return "only on loopback or only on IPv4 (0.0.0.0 instead of [::])" if is_ipv6 else "only on loopback"


def container_statuses(pod: Pod) -> dict[str, ContainerStatus]:
    status = pod.get("status") or {}
    statuses = *(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())
    return {each["name"]: each for each in statuses}


def running_since(status: ContainerStatus | None) -> str:
    """When a container's present run began. Empty if it is not running."""
    return dig(status, "state", "running", "startedAt") or ""


def failure_budget(probe: Probe) -> int:
    """The longest time that the kubelet needs to act on a probe that fails from now on."""
    period, timeout = probe.get("periodSeconds") or 10, probe.get("timeoutSeconds") or 1
    return int((probe.get("failureThreshold") or 3) * max(period, timeout) + timeout)


def grace_period(pod: Pod, probe: Probe) -> int:
    return int(probe.get("terminationGracePeriodSeconds") or pod["spec"].get("terminationGracePeriodSeconds", 30))


def stalled_from(pod: Pod, native: PlacedProbe) -> float | None:
    """When the probe has used up its budget without ever passing. None if it has passed, or nothing shows it."""
    status = container_statuses(pod).get(native.container["name"])
    if status is None or "deletionTimestamp" in pod["metadata"]:
        return None
    probe, last = native.probe, (status.get("lastState") or {}).get("terminated")
    delay, budget = probe.get("initialDelaySeconds") or 0, failure_budget(probe)
    if native.kind != "livenessProbe" and not never_ready(pod):
        return None
    if native.kind == "readinessProbe":
        started = running_since(status)
        waiting = started and status.get("started") and not status.get("ready")
        return seconds(started) + delay + budget if waiting else None

    # The kubelet restarts a container that fails these, so look for a run that ended at the first chance.
    if not last or not last.get("startedAt") or last.get("exitCode") not in (0, 2, 137, 143):
        return None
    if last.get("reason") == "OOMKilled" or (native.kind == "startupProbe" and status.get("started")):
        return None
    if native.kind == "livenessProbe" and native.container.get("startupProbe"):
        return None  # its clock started at a time that the status does not show
    period = probe.get("periodSeconds") or 10
    earliest = delay + ((probe.get("failureThreshold") or 3) - 1) * period
    latest = delay + budget + period + (max(grace_period(pod, probe), 2) if last["exitCode"] == 137 else 0)
    ended = seconds(last["finishedAt"])
    if not earliest - 1 <= ended - seconds(last["startedAt"]) <= latest:
        return None
    return ended


def never_ready(pod: Pod) -> bool:
    """The condition is first set when the kubelet takes the pod, and moves whenever the containers become ready."""
    for condition in pod["status"].get("conditions") or ():
        if condition["type"] == "ContainersReady" and condition["status"] == "False":
            since, start = condition.get("lastTransitionTime"), pod["status"].get("startTime")
            return seconds(since) - seconds(start) <= 1 if since and start else False
    return False


def is_stalled(pod: Pod, native: PlacedProbe, now: float) -> bool:
    since = stalled_from(pod, native)
    if since is None or since > now:
        return False
    status = container_statuses(pod)[native.container["name"]]
    started = running_since(status)
    if native.kind != "livenessProbe" or not started:
        return True
    # A run that has far outlived the one that was killed shows that the probe passes now.
    return now - seconds(started) <= 2 * (since - seconds(status["lastState"]["terminated"]["startedAt"]))


def is_passing(pod: Pod, native: PlacedProbe, now: float) -> bool:
    """Whether the container's status shows that the probe passes."""
    status = container_statuses(pod).get(native.container.get("name") or "")
    if not status or not (started := running_since(status)):
        return False
    if native.kind != "livenessProbe":
        return bool(status.get("ready" if native.kind == "readinessProbe" else "started"))
    probe = native.probe
    killed_within = (probe.get("initialDelaySeconds") or 0) + 2 * failure_budget(probe) + grace_period(pod, probe)
    return bool(status.get("started")) and now - seconds(started) > killed_within


def server_behind(pod: Pod, native: Rewritten, config: Config) -> Subject:
    return subject_of(pod["metadata"]["namespace"], pod, native.container, native.original["grpc"]["port"], config)


def stall_is_news(pod: Pod, known: Observation | None, now: float) -> bool:
    """A pod that stays stuck must not undo, at every sweep, the proof that a later pod gave."""
    if known is None:
        return True
    if known.result is Reachability.PROVED:
        return known.found <= created_at(pod)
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
        if all(created_at(pod) <= seen.found for seen in (known, evidence.carried_over(server)) if seen):
            times.append(known.found + GRACE)
    return min(times, default=None)
