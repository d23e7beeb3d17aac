"""A controller's attempt to create a pod, and finding out afterwards what came of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from webhook.config import Config
from webhook.core.rules.parts import Part, lacks_env
from webhook.kube.client.cluster import Query
from webhook.kube.objects import controller_of, created_at, labels_of
from webhook.kube.types import Pod
from webhook.probes.rules.record import is_rewritten

CLOCK_SLACK = 1  # between API servers
_MOST_LABELS = 16


@dataclass(frozen=True, slots=True)
class Attempt:
    namespace: str
    controller: str  # its UID
    name: str  # empty if the API server chooses it
    query: Query  # for pods like this one
    without: Part
    since: float  # by the API server's clock

    @classmethod
    def of(cls, pod: Pod, namespace: str, without: Part, since: float) -> Self:
        """Only for a pod whose dry run was accepted, which shows that its labels and node name are valid."""
        labels = [f"{key}={value}" for key, value in labels_of(pod).items()]
        node = pod["spec"].get("nodeName")
        query = {"labelSelector": ",".join(labels[:_MOST_LABELS]), "fieldSelector": node and f"spec.nodeName={node}"}
        name = str(pod["metadata"].get("name", ""))[:253]
        return cls(namespace, controller_of(pod)["uid"][:64], name, query, without, since - CLOCK_SLACK)

    def left_a_pod(self, pods: Iterable[Pod], config: Config) -> bool:
        """For an attempt with the rewrite. A pod that has the env and no rewrite came from another replica's answer."""
        return any(
            pod["metadata"]["name"] == self.name
            or (self._is_new(pod) and (is_rewritten(pod) or lacks_env(pod, config)))
            for pod in pods
        )

    def stepped_back_pod(self, pods: Iterable[Pod], config: Config) -> Pod | None:
        for pod in filter(self._is_new, pods):
            kept_probes = Part.PROBES not in self.without or not is_rewritten(pod)
            if kept_probes and (Part.TOPOLOGY not in self.without or lacks_env(pod, config)):
                return pod
        return None

    def _is_new(self, pod: Pod) -> bool:
        created = created_at(pod)
        return controller_of(pod).get("uid") == self.controller and created >= self.since
