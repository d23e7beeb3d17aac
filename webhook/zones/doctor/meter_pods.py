"""Which Ready nodes have no running meter, and why."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, controller_of, created_at, dig, is_ready, labels_of, seconds
from webhook.kube.placement import NODE_NAME, Placement, barring_taints
from webhook.kube.types import Node, Pod
from webhook.reports.diagnosis import Diagnosis, first_few, warn
from webhook.reports.problem import NextStep
from webhook.zones.rules.slices import zone_of_node

SECONDS_TO_START = 120  # for a pod to pull its image, or for a meter to find the leader
MOST_SHOWN = 20
NAME_CLIENTS = f"name the clients of guarded Services with the annotation {names.CLIENTS}"
_STARTING = None, "ContainerCreating"
_VIRTUAL_NODES = {("eks.amazonaws.com/compute-type", "fargate"), ("type", "virtual-kubelet")}
_ALWAYS_TOLERATED = [  # Kubernetes adds these to a DaemonSet's pods on the host's network
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists"}
    for name in (
        "not-ready",
        "unreachable",
        "unschedulable",
        "network-unavailable",
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
    )
]


class _Fault(NamedTuple):
    cause: str
    fix: NextStep


class MeterPods:
    def __init__(self, exam: Examination, daemon_set: Object) -> None:
        self._exam, self._daemon_set = exam, daemon_set
        placement = Placement.of(daemon_set["spec"]["template"])
        self._placement = placement._replace(tolerations=[*placement.tolerations, *_ALWAYS_TOLERATED])
        self.running = 0
        self._all_run_since: dict[str, float] = {}  # by zone
        self._faults: dict[str, _Fault] = {}  # by node
        pods = self._pods_by_node()
        for node in filter(is_ready, exam.cluster.list(path("nodes"))):
            self._add(node, pods.get(node["metadata"]["name"]))

    def faults(self) -> Iterator[Diagnosis]:
        nodes = defaultdict(list)
        for node, fault in sorted(self._faults.items()):
            nodes[fault.cause].append(node)
        for cause, alike in list(nodes.items())[:MOST_SHOWN]:
            yield warn(f"no meter runs on {first_few(alike)}: {cause}", self._faults[alike[0]].fix)

    def were_all_running(self, zone: str, at: float) -> bool:
        """On every Ready node of the zone, and for long enough to have reported by then."""
        return self._all_run_since.get(zone, at) < at - SECONDS_TO_START

    def _pods_by_node(self) -> dict[str, Pod]:
        """The newest, since a rollout may leave two for a moment."""
        selector = ",".join(map("=".join, self._daemon_set["spec"]["selector"]["matchLabels"].items()))
        pods = self._exam.cluster.list(path("pods", self._exam.own_namespace), {"labelSelector": selector})
        own = (pod for pod in pods if controller_of(pod).get("uid") == self._daemon_set["metadata"]["uid"])
        return {_node_of(pod): pod for pod in sorted(own, key=created_at)}

    def _add(self, node: Node, pod: Pod | None) -> None:
        zone, started = zone_of_node(labels_of(node)), dig(_container(pod), "state", "running", "startedAt")
        since = seconds(started) if started else time.time()
        self._all_run_since[zone] = max(since, self._all_run_since.get(zone, 0))
        if started:
            self.running += 1
        elif not is_recent(_ready_since(node)) and (fault := self._of_pod(pod) if pod else self._of_node(node)):
            self._faults[node["metadata"]["name"]] = fault

    def _of_pod(self, pod: Pod) -> _Fault | None:
        name, container = pod["metadata"]["name"], _container(pod)
        describe = NextStep("see why", f"{self._exam.kubectl} describe pod {name}")
        if ending := pod["metadata"].get("deletionTimestamp"):
            return None if is_recent(seconds(ending)) else _Fault("its old pod does not end", describe)
        waiting = dig(container, "state", "waiting", "reason")
        if waiting == "CrashLoopBackOff" or dig(container, "state", "terminated"):
            ended = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
            if dig(ended, "reason") == "OOMKilled":
                return _Fault("it runs out of memory", NextStep("raise the limit in the chart value meter.resources"))
            # The chart has the kubelet keep the end of the log as this message.
            last_words = (dig(ended, "message") or "").strip().rpartition("\n")[2][:300]
            return _Fault(
                f"it crashes ({last_words})" if last_words else "it crashes",
                NextStep("see why", f"{self._exam.kubectl} logs {name}"),
            )
        if waiting not in _STARTING:
            return _Fault(f"its container does not start ({waiting})", describe)
        if is_recent(created_at(pod)):
            return None
        if not pod["spec"].get("nodeName"):
            advice = "if the node is full, make room or set the chart value meter.priorityClassName; see why"
            return _Fault("its pod cannot be scheduled", describe._replace(advice=advice))
        return _Fault("its pod does not start", describe)

    def _of_node(self, node: Node) -> _Fault | None:
        labels = {**labels_of(node), NODE_NAME: node["metadata"]["name"]}
        if labels.get("kubernetes.io/os", "linux") != "linux" or labels.items() & _VIRTUAL_NODES:
            return _Fault("it needs a Linux node that runs DaemonSets", NextStep(NAME_CLIENTS))
        if not self._placement.allows(labels, ()):
            fix = NextStep("widen the chart value meter.nodeSelector or meter.affinity")
            return _Fault("the DaemonSet's nodeSelector or affinity leaves out such a node", fix)
        if taints := [each.key for each in barring_taints(dict(node)) if not self._placement.allows(labels, (each,))]:
            fix = NextStep("add a toleration to the chart value meter.tolerations")
            return _Fault(f"the DaemonSet does not tolerate the taint {taints[0]}", fix)
        return self._of_missing_pod

    @cached_property
    def _of_missing_pod(self) -> _Fault | None:
        exam, metadata = self._exam, self._daemon_set["metadata"]
        query = {"fieldSelector": f"involvedObject.uid={metadata['uid']},reason=FailedCreate"}
        events = exam.cluster.list(path("events", exam.own_namespace), query)
        refusal = dig(max(events, key=lambda each: each.get("lastTimestamp") or "", default=None), "message") or ""
        # Kubernetes waits up to a quarter of an hour before it tries again, unless the DaemonSet changes.
        restart = f"{exam.kubectl} rollout restart daemonset {names.METER}"
        if "violates PodSecurity" in refusal:
            label = f"kubectl label namespace {exam.own_namespace} pod-security.kubernetes.io/enforce=privileged"
            cause = "Pod Security refuses its pods, which need the host's network and NET_ADMIN"
            return _Fault(cause, NextStep(command=f"{label} --overwrite && {restart}"))
        if refusal:
            return _Fault(f"its pods are refused: {refusal}", NextStep("allow them, and then run", restart))
        if is_recent(created_at(self._daemon_set)):
            return None
        describe = f"{exam.kubectl} describe daemonset {names.METER}"
        return _Fault("Kubernetes has created no pod", NextStep("see why", describe))


def is_recent(moment: float) -> bool:
    return time.time() - moment < SECONDS_TO_START


def _ready_since(node: Node) -> float:
    [ready] = (each for each in dig(node, "status", "conditions") if each["type"] == "Ready")
    return seconds(ready["lastTransitionTime"]) if ready.get("lastTransitionTime") else created_at(node)


def _container(pod: Pod | None) -> Object | None:
    return next((each for each in dig(pod, "status", "containerStatuses") or () if each["name"] == "meter"), None)


def _node_of(pod: Pod) -> str:
    """Until it is scheduled, only its affinity names the node."""
    named = (test["values"][0] for tests in Placement.of(pod).terms for test in tests if test["key"] == NODE_NAME)
    return pod["spec"].get("nodeName") or next(named, "")
