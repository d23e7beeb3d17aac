"""Would an update of a running pod be refused only with podwright's labels and annotations?"""

import time
from collections.abc import Iterator
from functools import partial

from webhook.audit.doctor.rehearsal.inputs import NO_TOPOLOGY, annotated, facts_of_node
from webhook.audit.doctor.rehearsal.outcomes import error_of, not_checked, refused
from webhook.core.rehearsal.causes import cure
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import Part
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import pod_path
from webhook.kube.types import Pod
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.topology.audit.blocked_labels import PATCH_CURE
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import plan_topology

_DRY_RUN = {"dryRun": "All"}


class Updates:
    def __init__(self, cluster: Cluster, view: NamespaceView) -> None:
        self._cluster, self._view = cluster, view
        self.patches = 0  # how many label patches were tried

    def run(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        frozen = list(self._any_update(pod, owner))
        yield from frozen or self._label_patch(pod, owner)

    def _any_update(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        """What a Binding delivers passes no policy on pods, which may then refuse the pod's every update."""
        undo = plan_topology(annotated(pod, dict(NO_TOPOLOGY)), "", None, self._view.config, owner=owner)
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        if not undo or not (refusal := error_of(partial(send, {}))):
            return
        if not error_of(partial(send, {"metadata": {"labels": undo.labels, "annotations": undo.annotations}})):
            what = "podwright's labels or annotations get every update of the pod refused"
            yield refused(Grade.FAIL, what, refusal, cure(Part.TOPOLOGY, pod, self._view))

    def _label_patch(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        node, view, now = pod["spec"]["nodeName"], self._view, int(time.time())
        plan = plan_topology(
            pod,
            node,
            facts_of_node(self._cluster, node, self._view.config),
            view.config,
            now,
            owner=owner,
            namespace=view.namespace,
        )
        if not plan:
            return
        self.patches += 1
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        ours = {"metadata": {"labels": plan.labels, "annotations": plan.annotations}}
        if not (refusal := error_of(partial(send, ours))):
            return
        if baseline := error_of(partial(send, {})):
            yield not_checked("the label patch", baseline)
        else:
            yield refused(Grade.FAIL, "the label patch is refused", refusal, PATCH_CURE)
