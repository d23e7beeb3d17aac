"""Dry-running a pod with and without podwright's changes, so that the API server says what refuses only ours."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from webhook.audit.rules.blocked_labels import PATCH_CURE
from webhook.cluster.client import Cluster
from webhook.cluster.errors import ApiError, Forbidden, NotFound
from webhook.cluster.paths import path, pod_path
from webhook.doctor.diagnosis import Diagnosis, Grade
from webhook.doctor.specimens import Specimen
from webhook.kube.objects import Strings, annotations_of, containers_of, dig, labels_of
from webhook.kube.patch import Patch
from webhook.kube.types import Binding, Pod
from webhook.policy import names
from webhook.policy.binding import plan_binding
from webhook.policy.ownership import OwnerSpec
from webhook.policy.parts import NOTHING, Part
from webhook.policy.pod import admit_pod, annotation_variables, apply_plan
from webhook.policy.probes.record import rewritten_probes
from webhook.policy.probes.rewrite import rewrite_probes
from webhook.policy.probes.verdict import NamespaceView
from webhook.policy.scope import requires_topology, skips_topology
from webhook.policy.topology import plan_topology
from webhook.rehearsal.causes import cure, own_refusal
from webhook.rehearsal.field_manager import EVERYTHING, dry_run_query
from webhook.rehearsal.proof import rehearse

_DRY_RUN = {"dryRun": "All"}
_NO_TOPOLOGY = {names.TOPOLOGY: "skip"}
_OPT_OUTS = {Part.PROBES: {names.PROBES: "keep"}, Part.TOPOLOGY: _NO_TOPOLOGY}
_NOBODY = names.REHEARSAL
_UNBOUND = "pods stay Pending, since the Binding is refused"
_MARKS_CURE = (
    f"let the policy allow the label {names.REWRITTEN} and the annotation {names.PROBE_RECORD}, "
    f"or label the namespace {names.PROBES}=keep"
)


class Rehearsal:
    def __init__(self, cluster: Cluster, view: NamespaceView, *, in_scope: bool) -> None:
        self._cluster, self._view, self._in_scope = cluster, view, in_scope
        metadata = view.namespace["metadata"]
        labels = {**labels_of(view.namespace), names.PROBES: "declared"}
        self._declared = replace(view, namespace={"metadata": {**metadata, "labels": labels}})
        self._pods = path("pods", metadata["name"])
        self.patches = 0  # how many label patches were tried
        self.may_bind = True

    def run(self, specimen: Specimen) -> Iterator[Diagnosis]:
        pod = self._without_our_env(specimen.pod)
        refusals = list(self._creation(pod))
        yield from refusals
        if not skips_topology(specimen.pod) and not specimen.pod["spec"].get("nodeName"):
            yield from self._binding(specimen)
            if not refusals and not specimen.running:
                yield from self._creation_as_bound(pod)
        if specimen.running:
            frozen = list(self._any_update(specimen.running, specimen.owner_spec))
            yield from frozen or self._label_patch(specimen.running, specimen.owner_spec)

    def _without_our_env(self, pod: Pod) -> Pod:
        """A live pod has it already, and no opt-out takes env back."""
        patch, ours = Patch(pod), annotation_variables({"env": list(self._view.config.env)})
        for place, container in containers_of(pod):
            injected = {name for name, key in annotation_variables(container).items() if ours.get(name) == key}
            if injected:
                patch.set(place, "env", [entry for entry in container["env"] if entry["name"] not in injected])
        return patch.result

    def _creation(self, pod: Pod) -> Iterator[Diagnosis]:
        whole = self._try(pod, NOTHING)
        if whole is None:
            return
        if own := own_refusal(str(whole)):
            yield Diagnosis(Grade.FAIL, own.message, own.fix)
            return
        parts = EVERYTHING if requires_topology(self._view.namespace) else Part.PROBES | Part.TOPOLOGY
        without, errors = rehearse(partial(self._try, pod), parts)
        if without is None and (baseline := self._try(pod, EVERYTHING)):
            yield _not_checked("a new pod", baseline)
        elif not without:
            yield Diagnosis(Grade.WARN, f"not checked: the refusal comes and goes: {whole}", "run doctor again")
        else:
            for part in without:
                yield self._diagnose(pod, part, without, errors[without & ~part])

    def _diagnose(self, pod: Pod, part: Part, without: Part, refusal: ApiError) -> Diagnosis:
        """`refusal` is of the pod with this one of the parts that must be left out."""
        fix = cure(part, pod, self._view)
        if part is Part.STEERING:
            return Diagnosis(Grade.FAIL, f"podwright's node affinity is refused: {refusal}", fix)
        if part is Part.TOPOLOGY:
            return Diagnosis(Grade.FAIL, f"podwright's env or labels are refused: {refusal}", fix)
        what = "the native probe is refused"
        if not self._try(self._as_if_migrated(pod), without & ~part):
            what, fix = "the label or annotation of a rewritten pod is refused", _MARKS_CURE
        if rewritten_probes(admit_pod(pod, self._view).patch.result):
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
        facts = self._facts_of(node) if (node := pod["spec"].get("nodeName")) else None
        opted_out = _annotated(pod, dict(opt_outs))
        changed = admit_pod(opted_out, self._declared, facts, without=without & Part.STEERING).patch.result
        if not self._in_scope:  # no webhook needs telling, and a policy might object to the annotations themselves
            changed = _annotated(changed, {key: annotations_of(pod).get(key) for key in opt_outs})
        return _error_of(partial(self._create, changed, without))

    def _create(self, pod: Pod, without: Part) -> None:
        query = dry_run_query(without)
        created = self._cluster.send("POST", self._pods, query, pod)
        if len(rewritten_probes(created)) < len(rewritten_probes(pod)):
            # The webhook undid the rewrite. Without the record, it takes the native probes for the author's.
            self._cluster.send("POST", self._pods, query, _annotated(pod, {names.PROBE_RECORD: None}))

    def _binding(self, specimen: Specimen) -> Iterator[Diagnosis]:
        """Neither pod nor node exists: policies run before that matters, and the webhook is told to keep out."""
        if own := own_refusal(specimen.binding_refusal):
            yield Diagnosis(Grade.FAIL, f"pods stay Pending: {own.message}", own.fix)
            return
        plain: Binding = {"metadata": {"name": _NOBODY}, "target": {"name": _NOBODY}}
        node = dig(specimen.running, "spec", "nodeName")
        facts = self._facts_of(node) if node else dict.fromkeys(self._view.config.facts, "unknown")
        patch = Patch(plain)
        apply_plan(patch, plan_binding(plain, {"metadata": {}}, facts, self._view.config, specimen.owner_spec))

        def refusal_of(binding: Binding) -> ApiError | None:
            url = f"{self._pods}/{_NOBODY}/binding"
            error = _error_of(partial(self._cluster.send, "POST", url, dry_run_query(EVERYTHING), binding))
            return None if isinstance(error, NotFound) else error

        if not (refusal := refusal_of(patch.result)):
            return
        fix = cure(Part.TOPOLOGY, specimen.pod, self._view).replace("env, ", "Binding ")
        if not (baseline := refusal_of(plain)):
            yield _refused(Grade.FAIL, _UNBOUND, refusal, fix)
        elif self._in_scope and specimen.binding_refusal:
            yield Diagnosis(Grade.FAIL, f"{_UNBOUND}: {specimen.binding_refusal}", fix)
        elif 'cannot create resource "pods/binding"' in str(baseline):
            self.may_bind = False
        elif not own_refusal(str(baseline)):  # of the made-up node, or else the new pod has shown it
            yield _not_checked("a Binding", baseline)

    def _creation_as_bound(self, pod: Pod) -> Iterator[Diagnosis]:
        """With no pod to update, a new one that has the facts is the nearest thing."""
        placed = Patch(pod)
        placed.set(("spec",), "nodeName", _NOBODY)
        plain, ours = (
            partial(self._create, admit_pod(placed.result, self._view, facts).patch.result, Part.TOPOLOGY)
            for facts in (None, dict.fromkeys(self._view.config.facts, "unknown"))
        )
        if (refusal := _error_of(ours)) and not _error_of(plain):
            what = "if this policy covers updates too, nothing can update a pod once podwright has annotated it"
            yield _refused(Grade.WARN, what, refusal, cure(Part.TOPOLOGY, pod, self._view))

    def _any_update(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        """What a Binding delivers passes no policy on pods, which may then refuse the pod's every update."""
        undo = plan_topology(_annotated(pod, dict(_NO_TOPOLOGY)), "", None, self._view.config, owner=owner)
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        if not undo or not (refusal := _error_of(partial(send, {}))):
            return
        if not _error_of(partial(send, {"metadata": {"labels": undo.labels, "annotations": undo.annotations}})):
            what = "podwright's labels or annotations get every update of the pod refused"
            yield _refused(Grade.FAIL, what, refusal, cure(Part.TOPOLOGY, pod, self._view))

    def _label_patch(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        node, view, now = pod["spec"]["nodeName"], self._view, int(time.time())
        plan = plan_topology(pod, node, self._facts_of(node), view.config, now, owner=owner, namespace=view.namespace)
        if not plan:
            return
        self.patches += 1
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        ours = {"metadata": {"labels": plan.labels, "annotations": plan.annotations}}
        if not (refusal := _error_of(partial(send, ours))):
            return
        if baseline := _error_of(partial(send, {})):
            yield _not_checked("the label patch", baseline)
        else:
            yield _refused(Grade.FAIL, "the label patch is refused", refusal, PATCH_CURE)

    def _facts_of(self, node: str) -> Strings:
        try:
            found = self._cluster.find(path("nodes", name=node))
        except Forbidden:
            return dict.fromkeys(self._view.config.facts, "unknown")
        return self._view.config.facts_of(dig(found, "metadata", "labels") or {})


def _annotated(pod: Pod, changes: dict[str, str | None]) -> Pod:
    patch = Patch(pod)
    patch.update_metadata("annotations", changes)
    return patch.result


def _error_of(request: Callable[[], object]) -> ApiError | None:
    try:
        request()
    except ApiError as error:
        return error
    return None


def _refused(grade: Grade, what: str, error: ApiError, fix: str) -> Diagnosis:
    if not error.is_refusal:
        return Diagnosis(Grade.WARN, f"not checked: {error}", "run doctor again")
    return Diagnosis(grade, f"{what}: {error}", fix)


def _not_checked(what: str, error: ApiError) -> Diagnosis:
    message = f"not checked: {what} fails without podwright's changes too: {error}"
    return Diagnosis(Grade.WARN, message, "mend that, or run doctor as someone who may create and patch these pods")
