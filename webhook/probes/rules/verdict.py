"""Whether each exec probe that mentions grpc_health_probe can become native, and if not, why."""

from dataclasses import dataclass
from typing import Literal, cast

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import probe_mode
from webhook.kube.objects import PROBE_KINDS, FieldPath, annotations_of, dig, labels_of, long_running_containers
from webhook.kube.types import Container, GrpcAction, Pod, Probe, ProbeKind
from webhook.probes.rules.command import Call, read_command
from webhook.probes.rules.evidence import Observation, Reachability, subject_of
from webhook.probes.rules.listener import (
    ANY_IPV4,
    LOOPBACK,
    binds,
    declaring_containers,
    is_dialled_on_pod_ip,
    with_config_maps,
)
from webhook.probes.rules.mesh import REDIRECTING_MESHES, injected_redirecting_mesh, is_ambient, mesh_of
from webhook.probes.rules.reasons import TEST_AND_VOUCH, VOUCH_AND_MIGRATE, Objection, Reason, ReasonClass, in_order

OTHER_HANDLERS = ("grpc", "httpGet", "tcpSocket")
_VIRTUAL_NODE_NAMES = ("virtual-kubelet", "virtual-node")
_VIRTUAL_NODE_TAINTS = ("virtual-kubelet.io/provider", "azure.com/aci")
_KEYS_THAT_NAME_A_NODE = ("type", "kubernetes.io/hostname", "metadata.name")


@dataclass(slots=True)
class Verdict:
    path: FieldPath  # of the probe, within the pod
    container: Container
    probe: Probe
    call: Call
    objections: list[Objection]
    evidence: Observation | None
    vouched: frozenset[Reason] = frozenset()

    @property
    def kind(self) -> ProbeKind:
        return cast(ProbeKind, self.path[-1])

    @property
    def name(self) -> str:
        return str(self.container.get("name", ""))

    @property
    def reason(self) -> Reason | Literal["migratable"]:
        return self.objections[0].reason if self.objections else "migratable"

    @property
    def only_awaits_proof(self) -> bool:
        return self.reason is Reason.UNVERIFIED and not self.objections[0].fix

    @property
    def handler(self) -> GrpcAction:
        return {"port": self.call.port, "service": self.call.service} if self.call.service else {"port": self.call.port}

    @property
    def raised_timeout(self) -> int | None:
        """Some clusters never enforced timeoutSeconds on exec probes, so the tool's own flags were the real limit."""
        return self.call.total_timeout if self.call.longest_timeout > (self.probe.get("timeoutSeconds") or 1) else None

    @property
    def uses_variables(self) -> bool:
        return any("$" in item for item in self.probe["exec"]["command"])

    @property
    def fix(self) -> str:
        return self.objections[0].fix or self.objections[0].reason.fix

    @property
    def explanation(self) -> str:
        first, *others = self.objections
        if first.reason.kind in (ReasonClass.IMPOSSIBLE, ReasonClass.EVIDENCE):  # each already implies a lack of proof
            others = [other for other in others if other.reason is not Reason.UNVERIFIED]
        return first.detail + "".join(f"; also {other.reason}: {other.detail}" for other in others)


def judge_probes(pod: Pod, view: NamespaceView) -> list[Verdict]:
    verdicts: list[Verdict] = []
    about_pod: list[Objection] | None = None
    for path, container in long_running_containers(pod):
        by_port: dict[int, tuple[list[Objection], Observation | None]] = {}  # a container's probes often share a port
        for kind in PROBE_KINDS:
            probe = container.get(kind)
            if not probe or not probe.get("exec"):
                continue
            call = read_command(probe["exec"].get("command") or [], container)
            if call is None:
                continue
            if about_pod is None:
                about_pod = _objections_to_pod(pod, view)
            if call.port not in by_port:
                by_port[call.port] = _objections_to_port(pod, container, call.port, view)
            objections, evidence = by_port[call.port]
            objections = [*call.objections, *about_pod, *objections]
            if kind == "livenessProbe" and not (evidence and evidence.result == Reachability.PROVED):
                objections += _objections_to_liveness(pod, container, call.port, verdicts, view)
            if probe.get("grpc"):
                objections.append(Objection(Reason.TWO_HANDLERS, "the probe has both exec and grpc"))
            elif len(probe) > 1 and any(map(probe.get, OTHER_HANDLERS)):
                objections.append(Objection(Reason.INVALID_ARGUMENTS, "the probe has a second handler, so remove one"))
            if objections:
                objections = in_order(_not_vouched_for(objections, pod, view))
            verdicts.append(Verdict((*path, kind), container, probe, call, objections, evidence, view.vouched))
    return verdicts


def _objections_to_liveness(
    pod: Pod, container: Container, port: int, earlier: list[Verdict], view: NamespaceView
) -> list[Objection]:
    """A readiness or startup probe that fails stops the rollout. A liveness probe restarts every pod after it."""
    if not port or not view.surroundings:
        return []
    others = (each for each in earlier if each.container is container and each.call.port == port)
    if any(not each.call.objections for each in others) or is_dialled_on_pod_ip(pod, port, view.surroundings):
        return []
    return [Objection(Reason.LIVENESS_ONLY, f"no Service or other probe shows that port {port} answers on the pod IP")]


def owner_vouches(pod: Pod) -> bool:
    return annotations_of(pod).get(names.PROBES) == "migrate"


def _not_vouched_for(objections: list[Objection], pod: Pod, view: NamespaceView) -> list[Objection]:
    if not owner_vouches(pod):
        return [objection for objection in objections if objection.reason not in view.vouched]
    return [objection for objection in objections if objection.reason.kind != ReasonClass.UNPROVEN]


def _objections_to_pod(pod: Pod, view: NamespaceView) -> list[Objection]:
    found = []
    if probe_mode(view.namespace, view.config) == "keep":
        source = "the namespace" if names.PROBES in labels_of(view.namespace) else "the config"
        found.append(Objection(Reason.OPTED_OUT, f"{source} sets the probe mode keep"))
    elif annotations_of(pod).get(names.PROBES, "migrate") != "migrate":
        found.append(Objection(Reason.OPTED_OUT, f"the pod's annotation says {annotations_of(pod)[names.PROBES]!r}"))
    if mesh := mesh_of(pod, view.namespace):
        fix = VOUCH_AND_MIGRATE if mesh in REDIRECTING_MESHES else ""
        found.append(Objection(Reason.SERVICE_MESH, f"{mesh} may intercept the kubelet's call", fix))
        vouched = owner_vouches(pod) or Reason.SERVICE_MESH in view.vouched
        if vouched and (injected := injected_redirecting_mesh(pod)):
            detail = f"{injected} has injected its sidecar, and would never redirect a probe that is rewritten now"
            found.append(Objection(Reason.MESH_INJECTED, detail))
    if _asks_for_virtual_node(pod):
        found.append(Objection(Reason.VIRTUAL_NODE, "the pod asks for a virtual node, which may not run gRPC probes"))
    if pod["spec"].get("hostNetwork"):
        found.append(
            Objection(Reason.HOST_NETWORK, "the pod uses the host network, so the kubelet would dial the node")
        )
    return found


def _objections_to_port(
    pod: Pod, container: Container, port: int, view: NamespaceView
) -> tuple[list[Objection], Observation | None]:
    found: list[Objection] = []
    if not port:
        return found, None

    declaring = declaring_containers(pod, port)
    namespace = view.namespace["metadata"]["name"]
    evidence = None
    if namespace in view.evidence.namespaces:
        evidence = view.evidence.about(subject_of(namespace, pod, container, port, view.config))
    if evidence and evidence.result == Reachability.PROVED:
        return found, evidence
    if evidence and evidence.result == Reachability.STALLED:
        detail = f"a native probe of {evidence.subject.image!r} on port {port} never passed"
        found.append(Objection(Reason.STALLED, detail))
    elif evidence:
        detail = f"{evidence.subject.image!r} refused port {port} on the pod IP"
        fix = "listen on [::], not on loopback or 0.0.0.0" if view.ipv6_primary else ""
        found.append(Objection(Reason.UNREACHABLE, detail, fix))
    servers = [container, *(server for server in declaring if server is not container)]
    if view.surroundings:
        servers = [with_config_maps(server, view.surroundings) for server in servers]
    if any(binds(server, LOOPBACK, port) for server in servers):
        found.append(Objection(Reason.LOOPBACK_BIND, f"its arguments or env name a loopback address for port {port}"))
    if view.ipv6_primary and any(binds(server, ANY_IPV4, port) for server in servers):
        found.append(Objection(Reason.IPV4_BIND, "the container names 0.0.0.0, and the kubelet would dial IPv6"))
    if not declaring and not (view.surroundings and is_dialled_on_pod_ip(pod, port, view.surroundings)):
        found.append(Objection(Reason.PORT_UNDECLARED, f"no container declares TCP port {port}"))
    if probe_mode(view.namespace, view.config) == "verified":
        found.append(_lack_of_proof(pod, view))
    return found, evidence


def _lack_of_proof(pod: Pod, view: NamespaceView) -> Objection:
    if not view.config.probes.verify:
        return Objection(Reason.UNVERIFIED, "nothing gathers proof", "turn on probes.verify in podwright's config")
    if is_ambient(pod, view.namespace):
        return Objection(Reason.UNVERIFIED, "podwright does not dial pods in an ambient mesh", TEST_AND_VOUCH)
    return Objection(Reason.UNVERIFIED, "no running pod has answered on its pod IP yet")


def _asks_for_virtual_node(pod: Pod) -> bool:
    spec = pod["spec"]
    for toleration in spec.get("tolerations") or ():
        if dig(toleration, "key") in _VIRTUAL_NODE_TAINTS:
            return True
    if spec.keys().isdisjoint(("nodeName", "nodeSelector", "affinity")):
        return False
    selector = spec.get("nodeSelector") or {}
    wanted = [spec.get("nodeName"), *map(selector.get, _KEYS_THAT_NAME_A_NODE), *_wanted_by_affinity(pod)]
    return any(isinstance(name, str) and name.startswith(_VIRTUAL_NODE_NAMES) for name in wanted)


def _wanted_by_affinity(pod: Pod) -> list[object]:
    affinity = dig(pod, "spec", "affinity", "nodeAffinity")
    if not affinity:
        return []
    required = dig(affinity, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms") or ()
    preferred = dig(affinity, "preferredDuringSchedulingIgnoredDuringExecution") or ()
    return [
        value
        for term in (*required, *(dig(each, "preference") for each in preferred))
        for test in (*(dig(term, "matchExpressions") or ()), *(dig(term, "matchFields") or ()))
        if dig(test, "key") in _KEYS_THAT_NAME_A_NODE and dig(test, "operator") == "In"
        for value in dig(test, "values") or ()
    ]
