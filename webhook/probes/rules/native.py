"""Native probes, whoever wrote them, whose server is known to refuse the kubelet."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import PROBE_KINDS, FieldPath, dig, long_running_containers
from webhook.kube.types import Container, Pod, Probe, ProbeKind
from webhook.probes.rules.evidence import Observation, Reachability, Subject, subject_of
from webhook.probes.rules.mesh import mesh_of


class NativeProbe(NamedTuple):
    path: FieldPath  # within the pod
    kind: ProbeKind
    container: Container
    probe: Probe
    server: Subject
    evidence: Observation

    @property
    def name(self) -> str:
        return self.container.get("name") or ""

    @property
    def port(self) -> int:
        return self.server.port


def native_probes_with_evidence(pod: Pod, view: NamespaceView) -> Iterator[NativeProbe]:
    namespace = view.namespace["metadata"]["name"]
    if namespace not in view.evidence.namespaces:
        return
    for path, container in long_running_containers(pod):
        for kind in PROBE_KINDS:
            if type(port := dig(container, kind, "grpc", "port")) is int:
                server = subject_of(namespace, pod, container, port, view.config)
                if evidence := view.evidence.about(server):
                    yield NativeProbe((*path, kind), kind, container, container[kind], server, evidence)


def unreachable_probes(pod: Pod, view: NamespaceView) -> list[NativeProbe]:
    """The evidence may be of another tag, but not of other settings: those are how a server gets mended."""
    found = [
        each
        for each in native_probes_with_evidence(pod, view)
        if each.evidence.result is Reachability.UNREACHABLE and each.evidence.subject.settings == each.server.settings
    ]
    is_dialled_on_pod_ip = found and not (pod["spec"].get("hostNetwork") or mesh_of(pod, view.namespace))
    return found if is_dialled_on_pod_ip else []
