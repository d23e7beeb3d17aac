"""The one walk over a cluster's workloads. Objects stream through, and only their names stay in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from webhook.kube.client.paths import path
from webhook.kube.objects import Object, annotations_of, controller_of, dig, is_finished
from webhook.kube.types import Pod
from webhook.kube.workloads import WORKLOAD_KINDS, Owner, has_finished, is_built_in_workload, pod_templates

REVISION_KINDS = ("ReplicaSet", "ReplicationController")


class IdleRevisions:
    """Holds the newest revision of each owner that has no revision with replicas."""

    def __init__(self) -> None:
        self._newest: dict[str, Object] = {}  # by the owner's UID
        self._active: set[str] = set()

    def add(self, revision: Object) -> list[Object]:
        """Returns the revisions that are now known to be old."""
        owner = controller_of(revision)["uid"]
        idle = [self._newest.pop(owner)] if owner in self._newest else []
        if dig(revision, "spec", "replicas"):
            self._active.add(owner)
        else:
            idle.append(revision)
        if owner not in self._active:
            idle.sort(key=_recency)
            self._newest[owner] = idle.pop()
        return idle

    def current(self) -> Iterable[Object]:
        return self._newest.values()


def _recency(revision: Object) -> tuple[int, str]:
    """A rollback reuses an older object, and gives it the highest revision number."""
    texts = [text for key, text in annotations_of(revision).items() if key.endswith("/revision")]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 20]
    return max(numbers, default=0), revision["metadata"]["creationTimestamp"]


if TYPE_CHECKING:  # commands that read only files should not pay for importing the client
    from webhook.kube.client.cluster import Cluster, Query

Lister = Callable[[str, "Query | None"], Iterator[Any]]  # given a resource, such as "pods"

CREATES_THROUGH = {"Deployment": "ReplicaSet", "CronJob": "Job"}
_OWNERS_FIRST = sorted(
    (each for each in WORKLOAD_KINDS if each.creates_pods), key=lambda each: each.kind in CREATES_THROUGH.values()
)


@dataclass(frozen=True, slots=True)
class Workload:
    """A built-in controller with its ReplicaSets or Jobs, any other controller of pods, or a bare pod."""

    name: Owner
    uid: str
    top: Owner  # the workload itself if nothing controls it. Several workloads may share one.

    @property
    def operator(self) -> str:
        """The top owner as KIND/NAME, if that is not built in."""
        return "" if _is_built_in(self.top) else self.top.title


class Controller(NamedTuple):
    workload: Workload
    obj: Object
    template: Pod | None  # None for an old revision or a past run, which will create no more pods

    @property
    def is_main(self) -> bool:
        """Whether this is the workload's own object, and not one of its ReplicaSets or Jobs."""
        return bool(self.obj["metadata"]["uid"] == self.workload.uid)


class Inventory:
    """Read all of `controllers` before `pods`, or else each pod's workload is only its direct controller."""

    def __init__(self, lister: Lister) -> None:
        self._list = lister
        self._workloads: dict[str, Workload] = {}  # by the UID of each of their controllers

    @classmethod
    def of(cls, cluster: "Cluster", namespace: str | None) -> Self:
        """Of one namespace or of all. A list that is forbidden raises."""
        return cls(lambda resource, query: cluster.list(path(resource, namespace), query))

    def controllers(self) -> Iterator[Controller]:
        idle = IdleRevisions()
        for kind in _OWNERS_FIRST:
            for obj in self._list(kind.resource, None):
                obj.update(kind=kind.kind, apiVersion=kind.api_version)  # the items of a list lack these
                workload = self._workloads[obj["metadata"]["uid"]] = self._workload_of(obj)
                is_revision = kind.kind in REVISION_KINDS and bool(controller_of(obj))
                if is_revision and workload.uid == obj["metadata"]["uid"]:
                    # We cannot read its owner's template, so only the other revisions tell whether it is old.
                    for old in idle.add(obj):
                        yield self._controller(old, creates_pods=False)
                    if not dig(obj, "spec", "replicas"):
                        continue
                is_old = is_revision and not dig(obj, "spec", "replicas")
                yield self._controller(obj, creates_pods=not is_old and not has_finished(obj))
        for obj in idle.current():
            yield self._controller(obj, creates_pods=True)

    def pods(self, selector: str | None = None, *, terminating: bool = False) -> Iterator[tuple[Workload, Pod]]:
        """Those that have not finished."""
        for pod in self._list("pods", {"labelSelector": selector}):
            if is_finished(pod) or ("deletionTimestamp" in pod["metadata"] and not terminating):
                continue
            pod.update(kind="Pod", apiVersion="v1")
            if parent := _controller_name(pod):
                uid = controller_of(pod)["uid"]
                yield self._workloads.get(uid) or Workload(parent, uid, parent), pod
            else:
                yield Workload(name_of(pod), pod["metadata"]["uid"], name_of(pod)), pod

    def _controller(self, obj: Object, *, creates_pods: bool) -> Controller:
        template = next((each for _, each in pod_templates(obj)), None) if creates_pods else None
        return Controller(self._workloads[obj["metadata"]["uid"]], obj, template)

    def _workload_of(self, obj: Object) -> Workload:
        name, above = name_of(obj), self._workloads.get(controller_of(obj).get("uid", ""))
        if above and CREATES_THROUGH.get(above.name.kind) == name.kind:
            return above
        return Workload(name, obj["metadata"]["uid"], above.top if above else _controller_name(obj) or name)


def name_of(obj: Object) -> Owner:
    return Owner(obj["metadata"]["namespace"], obj["kind"], obj["metadata"]["name"], obj["apiVersion"])


def _controller_name(obj: Object) -> Owner | None:
    owner = controller_of(obj)
    if not owner or owner["kind"] == "Node":  # a mirror pod stands for itself
        return None
    return Owner(obj["metadata"]["namespace"], owner["kind"], owner["name"], owner["apiVersion"])


def _is_built_in(owner: Owner) -> bool:
    return is_built_in_workload({"kind": owner.kind, "apiVersion": owner.api_version})
