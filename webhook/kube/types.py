"""The fields that podwright reads of each Kubernetes object.

Objects stay dicts, so unknown fields survive. Every key is optional, since a template or a manifest may lack what a
stored object always has. To read another field, add it here.
"""

from typing import Any, Literal, TypedDict

ProbeKind = Literal["startupProbe", "readinessProbe", "livenessProbe"]


class OwnerReference(TypedDict, total=False):
    apiVersion: str
    kind: str
    name: str
    uid: str
    controller: bool


class ManagedFields(TypedDict, total=False):
    manager: str
    time: str
    fieldsV1: dict[str, Any]


class ObjectMeta(TypedDict, total=False):
    name: str
    generateName: str
    namespace: str
    uid: str
    resourceVersion: str
    generation: int
    creationTimestamp: str
    deletionTimestamp: str
    labels: dict[str, str]
    annotations: dict[str, str]
    ownerReferences: list[OwnerReference]
    managedFields: list[ManagedFields]


class KubeObject(TypedDict, total=False):
    """What every object has, and all that a metadata-only request returns."""

    apiVersion: str
    kind: str
    metadata: ObjectMeta


class ObjectReference(TypedDict, total=False):
    kind: str
    namespace: str
    name: str
    uid: str


class Condition(TypedDict, total=False):
    type: str
    status: str
    lastTransitionTime: str


# Containers


class ExecAction(TypedDict, total=False):
    command: list[str]


class GrpcAction(TypedDict, total=False):
    port: int
    service: str


class Probe(TypedDict, total=False):
    exec: ExecAction
    grpc: GrpcAction
    httpGet: dict[str, Any]
    tcpSocket: dict[str, Any]
    initialDelaySeconds: int
    periodSeconds: int
    timeoutSeconds: int
    failureThreshold: int
    terminationGracePeriodSeconds: int


class EnvVar(TypedDict, total=False):
    name: str
    value: str
    valueFrom: dict[str, dict[str, Any]]  # one of fieldRef, secretKeyRef and the like


class ContainerPort(TypedDict, total=False):
    name: str
    containerPort: int
    protocol: str


class VolumeMount(TypedDict, total=False):
    name: str


class Container(TypedDict, total=False):
    name: str
    image: str
    command: list[str]
    args: list[str]
    env: list[EnvVar]
    envFrom: list[dict[str, Any]]
    ports: list[ContainerPort]
    volumeMounts: list[VolumeMount]
    lifecycle: dict[str, Any]
    restartPolicy: str
    startupProbe: Probe
    readinessProbe: Probe
    livenessProbe: Probe


class ContainerRun(TypedDict, total=False):
    startedAt: str
    finishedAt: str
    exitCode: int
    reason: str


class ContainerState(TypedDict, total=False):
    running: ContainerRun
    terminated: ContainerRun


class ContainerStatus(TypedDict, total=False):
    name: str
    image: str
    ready: bool
    started: bool
    restartCount: int
    state: ContainerState
    lastState: ContainerState


# Pods, and what places and owns them


class Volume(TypedDict, total=False):
    name: str
    configMap: dict[str, Any]
    secret: dict[str, Any]


class NodeSelectorRequirement(TypedDict, total=False):
    key: str
    operator: str
    values: list[str]


class NodeSelectorTerm(TypedDict, total=False):
    matchExpressions: list[NodeSelectorRequirement]
    matchFields: list[NodeSelectorRequirement]


class NodeSelector(TypedDict, total=False):
    nodeSelectorTerms: list[NodeSelectorTerm]


class PreferredSchedulingTerm(TypedDict, total=False):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: NodeSelector
    preferredDuringSchedulingIgnoredDuringExecution: list[PreferredSchedulingTerm]


class PodSpec(TypedDict, total=False):
    containers: list[Container]
    initContainers: list[Container]
    volumes: list[Volume]
    nodeName: str
    nodeSelector: dict[str, str]
    tolerations: list[dict[str, Any]]
    restartPolicy: str
    hostNetwork: bool
    priorityClassName: str
    terminationGracePeriodSeconds: int


class PodStatus(TypedDict, total=False):
    phase: str
    podIP: str
    startTime: str
    conditions: list[Condition]
    containerStatuses: list[ContainerStatus]
    initContainerStatuses: list[ContainerStatus]


class Pod(KubeObject, total=False):
    """A pod or a pod template."""

    spec: PodSpec
    status: PodStatus


class Binding(KubeObject, total=False):
    target: ObjectReference


class NamespaceStatus(TypedDict, total=False):
    phase: str


class Namespace(KubeObject, total=False):
    status: NamespaceStatus


class NodeStatus(TypedDict, total=False):
    conditions: list[Condition]
    allocatable: dict[str, str]


class Node(KubeObject, total=False):
    status: NodeStatus


class WorkloadSpec(TypedDict, total=False):
    replicas: int
    selector: dict[str, Any]
    template: Pod


class WorkloadStatus(TypedDict, total=False):
    conditions: list[Condition]


class Workload(KubeObject, total=False):
    spec: WorkloadSpec
    status: WorkloadStatus


# Services


class ServiceSpec(TypedDict, total=False):
    type: str
    selector: dict[str, str]
    ports: list[dict[str, Any]]
    clusterIP: str
    externalName: str
    ipFamilies: list[str]
    internalTrafficPolicy: str
    trafficDistribution: str
    publishNotReadyAddresses: bool


class Service(KubeObject, total=False):
    spec: ServiceSpec


class EndpointConditions(TypedDict, total=False):
    ready: bool


class EndpointHint(TypedDict, total=False):
    name: str


class EndpointHints(TypedDict, total=False):
    forZones: list[EndpointHint]
    forNodes: list[EndpointHint]


class SliceEndpoint(TypedDict, total=False):
    addresses: list[str]
    conditions: EndpointConditions
    hints: EndpointHints
    nodeName: str
    targetRef: ObjectReference
    zone: str


class EndpointSlice(KubeObject, total=False):
    addressType: str
    ports: list[dict[str, Any]]
    endpoints: list[SliceEndpoint]
