"""Which health checks a running pod can settle."""

from dataclasses import dataclass

from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import dig, is_ready, long_running_containers, seconds
from webhook.kube.types import Container, Pod, Probe, ProbeKind
from webhook.probes.rules.evidence import REFRESH_AFTER, Observation, Reachability, Subject, subject_of
from webhook.probes.rules.mesh import is_ambient, mesh_of
from webhook.probes.rules.native import native_probes_with_evidence
from webhook.probes.rules.reasons import ReasonClass
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import PlacedProbe, container_statuses, failure_budget, grace_period, running_since
from webhook.probes.rules.verdict import judge_probes

_MOST_TELLING_LAST = ("startupProbe", "livenessProbe", "readinessProbe")
RETRY_UNREACHABLE_AFTER = 600  # a mounted config or a moving tag can mend a server without changing its spec
_CLOCK_SLACK = 5


@dataclass(frozen=True, slots=True)
class HealthCheck:
    subject: Subject
    service: str
    timeout: int
    ready_since: float
    passed: bool = False  # the kubelet has already made it: the pod is Ready through a native probe
    refusal_seconds: float | None = None  # how long refusals must last to show that the exec probe passes meanwhile

    def can_add_to(self, known: Observation | None, now: float) -> bool:
        if known is None:
            return True
        if known.result == Reachability.STALLED:
            # A pod from before the stall may run an older build of a moving tag, or an older config.
            return self.ready_since >= known.found - _CLOCK_SLACK
        return now - known.seen >= (REFRESH_AFTER if known.result == Reachability.PROVED else RETRY_UNREACHABLE_AFTER)


def steady_run(pod: Pod) -> tuple[object, ...] | None:
    """What stays the same while a pod is Ready without a break. None if it is not Ready."""
    if not is_ready(pod) or not pod["status"].get("podIP") or "deletionTimestamp" in pod["metadata"]:
        return None
    restarts = [status.get("restartCount") for status in container_statuses(pod).values()]
    return pod["metadata"]["uid"], pod["status"]["podIP"], _ready_since(pod), restarts


def _ready_since(pod: Pod) -> str | None:
    return next(each for each in pod["status"]["conditions"] if each["type"] == "Ready").get("lastTransitionTime")


def checks_for(pod: Pod, view: NamespaceView, now: float) -> list[HealthCheck]:
    if not steady_run(pod):
        return []
    for (_, field, _), container in long_running_containers(pod):
        if _awaits_new_image(pod, str(field), container):
            return []
    if pod["spec"].get("hostNetwork") or mesh_of(pod, view.namespace):
        # What passes here says little about the server elsewhere, but it does end a stall.
        return [check for check in _checks(pod, view, now) if check.passed and _has_stalled(check.subject, view)]
    if is_ambient(pod, view.namespace):
        return [check for check in _checks(pod, view, now) if check.passed]
    return _checks(pod, view, now)


def _has_stalled(subject: Subject, view: NamespaceView) -> bool:
    known = view.evidence.observations.get(subject)
    return known is not None and known.result == Reachability.STALLED


def _checks(pod: Pod, view: NamespaceView, now: float) -> list[HealthCheck]:
    ready_since = seconds(since) if (since := _ready_since(pod)) else now

    def subject(container: Container, port: int) -> Subject:
        return subject_of(pod["metadata"]["namespace"], pod, container, port, view.config)

    checks: dict[Subject, HealthCheck] = {}
    for verdict in sorted(judge_probes(pod, view), key=lambda verdict: _MOST_TELLING_LAST.index(verdict.kind)):
        if all(objection.reason.kind != ReasonClass.IMPOSSIBLE for objection in verdict.objections):
            timeout = verdict.raised_timeout or verdict.probe.get("timeoutSeconds") or 1
            window = _time_to_notice_failure(pod, verdict.name, verdict.kind, verdict.probe, now)
            found = subject(verdict.container, verdict.call.port)
            checks[found] = HealthCheck(found, verdict.call.service, timeout, ready_since, refusal_seconds=window)
    # An author's own native probe matters only where it can show that a failure has been mended.
    mending = [each for each in native_probes_with_evidence(pod, view) if each.evidence.result != Reachability.PROVED]
    natives: list[PlacedProbe] = [*rewritten_probes(pod), *mending]
    for native in natives:
        handler, timeout = native.probe["grpc"], native.probe.get("timeoutSeconds") or 1
        found = subject(native.container, handler["port"])
        # A pod is Ready before its liveness probe has ever run, so that one proves nothing yet.
        passed = native.kind != "livenessProbe"
        if passed or found not in checks:
            checks[found] = HealthCheck(found, handler.get("service") or "", timeout, ready_since, passed)
    return list(checks.values())


def _awaits_new_image(pod: Pod, field: str, container: Container) -> bool:
    """After an image is changed in place, the pod stays Ready for a while through the container that it replaces.

    The status alone cannot show that, since a runtime may report the same image under another of its names.
    """
    status = container_statuses(pod).get(container["name"], {})
    started = running_since(status)
    if not started or f"/{status.get('image')}".endswith(f"/{container.get('image')}"):
        return False
    image = "fieldsV1", "f:spec", f"f:{field}", f'k:{{"name":"{container["name"]}"}}', "f:image"
    return any(
        entry["time"] > pod["metadata"]["creationTimestamp"] and entry["time"] >= started
        for entry in pod["metadata"].get("managedFields") or ()
        if "time" in entry and dig(entry, *image) is not None
    )


def _time_to_notice_failure(pod: Pod, container: str, kind: ProbeKind, probe: Probe, now: float) -> float:
    """Ready lags behind a failing probe. After this long, a failure would have shown as unready or a restart."""
    if kind != "livenessProbe":
        return failure_budget(probe)
    started = running_since(container_statuses(pod).get(container))
    delay_left = max(0, (probe.get("initialDelaySeconds") or 0) - (now - seconds(started) if started else 0))
    return float(delay_left + failure_budget(probe) + grace_period(pod, probe) + 5)  # the status takes a moment too
