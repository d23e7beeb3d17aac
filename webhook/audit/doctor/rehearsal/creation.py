"""Would a new pod be refused only with podwright's changes?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from webhook import names
from webhook.audit.doctor.rehearsal.inputs import NO_TOPOLOGY, annotated, facts_of_node
from webhook.audit.doctor.rehearsal.outcomes import error_of, not_checked, refused
from webhook.core.rehearsal.causes import cure, own_refusal
from webhook.core.rehearsal.field_manager import EVERYTHING, dry_run_query
from webhook.core.rehearsal.proof import rehearse
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import NOTHING, Part
from webhook.core.rules.pod import admit_pod, annotation_variables
from webhook.core.rules.scope import requires_topology
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, containers_of, labels_of
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.rewrite import rewrite_probes
from webhook.reports.diagnosis import Diagnosis, Grade

_OPT_OUTS = {Part.PROBES: {names.PROBES: "keep"}, Part.TOPOLOGY: NO_TOPOLOGY}
_MARKS_CURE = (
    f"let the policy allow the label {names.REWRITTEN} and the annotation {names.PROBE_RECORD}, "
    f"or label the namespace {names.PROBES}=keep"
)


class Creation:
    def __init__(self, cluster: Cluster, view: NamespaceView, *, in_scope: bool, steers: bool) -> None:
        self._cluster, self._view, self._in_scope = cluster, view, in_scope
        self._steers = steers  # another version may add no node affinity
        metadata = view.namespace["metadata"]
        labels = {**labels_of(view.namespace), names.PROBES: "declared"}
        self._declared = replace(view, namespace={"metadata": {**metadata, "labels": labels}})
        self._pods = path("pods", metadata["name"])

    def without_our_env(self, pod: Pod) -> Pod:
        """A live pod has it already, and no opt-out takes env back."""
        patch, ours = Patch(pod), annotation_variables({"env": list(self._view.config.env)})
        for place, container in containers_of(pod):
            injected = {name for name, key in annotation_variables(container).items() if ours.get(name) == key}
            if injected:
                patch.set(place, "env", [entry for entry in container["env"] if entry["name"] not in injected])
        return patch.result

    def run(self, pod: Pod) -> Iterator[Diagnosis]:
        whole = self._try(pod, NOTHING)
        if whole is None:
            return
        if own := own_refusal(str(whole)):
            yield Diagnosis(Grade.FAIL, own.cause, own.next_step.advice)
            return
        parts = EVERYTHING if requires_topology(self._view.namespace) else Part.PROBES | Part.TOPOLOGY
        without, errors, _ = rehearse(partial(self._try, pod), parts)
        if without is None and (baseline := self._try(pod, EVERYTHING)):
            yield not_checked("a new pod", baseline)
        elif not without:
            yield Diagnosis(
                Grade.WARN, f"not checked, since the pod is refused only some of the time: {whole}", "run doctor again"
            )
        else:
            for part in without:
                yield self._diagnose(pod, part, without, errors[without & ~part])

    def _diagnose(self, pod: Pod, part: Part, without: Part, refusal: ApiError) -> Diagnosis:
        """`refusal` is of the pod with this one of the parts that must be left out."""
        fix = cure(part, pod, self._view)
        if part is Part.STEERING and not self._steers:
            return Diagnosis(
                Grade.WARN, f"after an upgrade, podwright's node affinity would be refused: {refusal}", fix
            )
        if part is Part.STEERING:
            return Diagnosis(Grade.FAIL, f"podwright's node affinity is refused: {refusal}", fix)
        if part is Part.TOPOLOGY:
            return Diagnosis(Grade.FAIL, f"podwright's env or labels are refused: {refusal}", fix)
        what = "the native probe is refused"
        if not self._try(self._as_if_migrated(pod), without & ~part):
            what, fix = "the label or annotation of a rewritten pod is refused", _MARKS_CURE
        once_proved = self._view.vouching(Reason.UNVERIFIED)
        if rewritten_probes(admit_pod(pod, once_proved).patch.result):
            return Diagnosis(Grade.FAIL, f"{what}: {refusal}", fix)
        return Diagnosis(Grade.WARN, f"once rewritten, the probe would be refused: {refusal}", fix)

    def _as_if_migrated(self, pod: Pod) -> Pod:
        """With native probes, and without the label and the record that a rewrite leaves."""
        patch = Patch(pod)
        rewrite_probes(patch, self._declared)
        patch.update_metadata("annotations", {names.PROBE_RECORD: None})
        patch.update_metadata("labels", {names.REWRITTEN: None})
        return patch.result

    def _try(self, pod: Pod, without: Part) -> ApiError | None:
        """The opt-outs take back what a live pod has already, and are all that a webhook of 0.1.0 understands."""
        opt_outs = {key: value for part in without for key, value in _OPT_OUTS.get(part, {}).items()}
        facts = facts_of_node(self._cluster, node, self._view.config) if (node := pod["spec"].get("nodeName")) else None
        opted_out = annotated(pod, dict(opt_outs))
        changed = admit_pod(opted_out, self._declared, facts, without=without & Part.STEERING).patch.result
        if not self._in_scope:  # no webhook needs telling, and a policy might object to the annotations themselves
            changed = annotated(changed, {key: annotations_of(pod).get(key) for key in opt_outs})
        return error_of(partial(self._create, changed, without))

    def _create(self, pod: Pod, without: Part) -> None:
        query = dry_run_query(without)
        created = self._cluster.send("POST", self._pods, query, pod)
        if len(rewritten_probes(created)) < len(rewritten_probes(pod)):
            # The webhook undid the rewrite. Without the record, it takes the native probes for the author's.
            self._cluster.send("POST", self._pods, query, annotated(pod, {names.PROBE_RECORD: None}))

    def run_as_bound(self, pod: Pod) -> Iterator[Diagnosis]:
        """With no pod to update, a new one that has the facts is the nearest thing."""
        placed = Patch(pod)
        placed.set(("spec",), "nodeName", names.REHEARSAL)
        plain, ours = (
            partial(self._create, admit_pod(placed.result, self._view, facts).patch.result, Part.TOPOLOGY)
            for facts in (None, dict.fromkeys(self._view.config.facts, "unknown"))
        )
        if (refusal := error_of(ours)) and not error_of(plain):
            what = "if this policy covers updates too, nothing can update a pod once podwright has annotated it"
            yield refused(Grade.WARN, what, refusal, cure(Part.TOPOLOGY, pod, self._view))
