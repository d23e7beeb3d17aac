"""What is known of a Service's clients: nothing, the pods that it names, or its measured traffic."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from webhook.kube.objects import dig, is_finished, is_ready
from webhook.kube.types import Pod
from webhook.zones.rules.ceilings import UNKNOWN, Ceilings
from webhook.zones.rules.settings import NamedClients, Settings


class ClientPod(NamedTuple):
    node: str
    is_ready: bool  # one that is starting or ending may make calls, or not
    zone: str = ""


class Clients(NamedTuple):
    ceilings: Ceilings = UNKNOWN
    pods: Mapping[ClientPod, int] = {}
    problem: str = ""  # why they are unknown, although the Service names them
    are_hidden: bool = False  # from the user of a command, who may not list their pods
    are_measured: bool = False  # the ceilings come from the meters, though named clients may have raised them
    rates: Mapping[str, float] | None = None  # bytes a second through the Service's address, by zone, if it is metered

    @property
    def are_known(self) -> bool:
        return self.ceilings != UNKNOWN

    @property
    def measured_shares(self) -> Mapping[str, float]:
        """Each zone's mean share of the bytes. Empty if none were counted."""
        rates = self.rates or {}
        return {zone: rate / sum(rates.values()) for zone, rate in rates.items()}


def client_pod(pod: Pod) -> ClientPod | None:
    """None for a pod that makes no calls. Its node must be Ready as well, which the caller checks."""
    node = dig(pod, "spec", "nodeName")
    if not node or is_finished(pod):
        return None
    return ClientPod(node, is_ready(pod) and "deletionTimestamp" not in pod["metadata"])


def clients_from(pods: Mapping[ClientPod, int], named: NamedClients, absent_namespaces: Sequence[str] = ()) -> Clients:
    if not pods:
        return Clients(problem=f"it names the clients {named.describe()}, but no such pod is on a Ready node")
    if absent_namespaces:  # if that is a misspelling, some clients were not counted
        return Clients(problem=f"it names clients in {absent_namespaces[0]}, but there is no such namespace")
    return Clients(ceilings_by(pods, lambda pod: pod.zone), pods)


def warnings_on(settings: Settings, clients: Clients) -> dict[str, str]:
    """Events for a Service whose annotations do not do what its author meant, by their reason."""
    warnings = {}
    if clients.problem:
        effect = "Only its measured traffic counts" if clients.are_measured else "Its clients count as unknown"
        warnings["ZoneRoutingClients"] = f"{effect}: {clients.problem}."
    if settings.max_load_problem:
        warnings["ZoneRoutingMaxLoad"] = f"{settings.max_load_problem}, so the cluster's limit applies."
    return warnings


def ceilings_by(pods: Mapping[ClientPod, int], place_of: Callable[[ClientPod], str]) -> Ceilings:
    """A place has its largest share when all its pods call, and elsewhere only those that are Ready."""
    none_is_ready = not any(pod.is_ready for pod in pods)  # then they start together, or never report Ready
    present, calling = Counter[str](), Counter[str]()
    for pod, count in pods.items():
        present[place_of(pod)] += count
        if pod.is_ready or none_is_ready:
            calling[place_of(pod)] += count
    all_calling = calling.total()
    return {place: count / (count + all_calling - calling[place]) for place, count in present.items()}
