"""What a pod's status says about its probes over time."""

from typing import Protocol

from webhook.kube.objects import dig, seconds
from webhook.kube.types import Container, ContainerStatus, Pod, Probe, ProbeKind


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
