"""Dry runs of a pod's creation, its Binding and its update. Each is sent with and without podwright's changes.

Only a request that is refused with the changes and admitted without them counts against podwright.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from webhook import names
from webhook.audit.doctor.specimens import Specimen
from webhook.core.checks.examination import Examination
from webhook.core.rehearsal.causes import cure, own_refusal
from webhook.core.rehearsal.proof import rehearse
from webhook.core.rehearsal.stand_in import EVERYTHING, dry_run_query
from webhook.core.rules.parts import NOTHING, Part
from webhook.core.rules.pod import admit_pod, annotation_variables, apply_plan
from webhook.core.rules.scope import requires_topology, skips_topology, with_label
from webhook.kube.client.errors import ApiError, Forbidden, NotFound
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import Strings, annotations_of, containers_of, dig
from webhook.kube.patch import Patch
from webhook.kube.types import Binding, Namespace, Pod
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.rewrite import rewrite_probes
from webhook.reports.diagnosis import Diagnosis, Grade, fail, graded, not_checked, warn
from webhook.topology.audit.metadata import PATCH_CURE
from webhook.topology.rules.binding import plan_binding
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import plan_topology

_OPT_OUTS = {Part.PROBES: {names.PROBES: "keep"}, Part.TOPOLOGY: {names.TOPOLOGY: "skip"}}
_MARKS_CURE = (
    f"let the policy allow the label {names.REWRITTEN} and the annotation {names.PROBE_RECORD}, "
    f"or label the namespace {names.PROBES}=keep"
)
_UNBOUND = "pods stay Pending, since the Binding is refused"
_NO_FACTS = "pods start without their facts, or stay Pending if they need them, since the Binding is refused"
_DRY_RUN = {"dryRun": "All"}


class Rehearsal:
    """The dry runs in one namespace."""

    def __init__(self, exam: Examination, namespace: Namespace) -> None:
        self._cluster, self._view = exam.cluster, exam.install.of_namespace(namespace)
        self._in_scope = exam.installed and exam.install.in_scope(namespace)
        self._is_own_version = not exam.other_version
        self._declared = replace(self._view, namespace=with_label(namespace, names.PROBES, "declared"))
        self._pods = path("pods", namespace["metadata"]["name"])
        self.may_bind = True
        self.label_patches = 0  # how many were tried

    def run(self, specimen: Specimen) -> Iterator[Diagnosis]:
        pod = self._without_our_env(specimen.pod)
        refusals = list(self._creation(pod))
        yield from refusals
        if not skips_topology(specimen.pod) and not specimen.pod["spec"].get("nodeName"):
            yield from self._binding(specimen)
            if not refusals and not specimen.running:
                yield from self._creation_as_bound(pod)
        if running := specimen.running:
            frozen = list(self._any_update(running, specimen.owner_spec))
            yield from frozen or self._label_patch(running, specimen.owner_spec)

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
            yield fail(own.cause, own.next_step)
            return
        parts = EVERYTHING if requires_topology(self._view.namespace) else Part.PROBES | Part.TOPOLOGY
        without, errors, _ = rehearse(partial(self._try, pod), parts)
        if without is None and (baseline := self._try(pod, EVERYTHING)):
            yield _fails_anyway("a new pod", baseline)
        elif not without:
            yield warn(f"not checked, since the pod is refused only some of the time: {whole}", "run doctor again")
        else:
            for part in without:
                yield self._diagnose(pod, part, without, errors[without & ~part])

    def _diagnose(self, pod: Pod, part: Part, without: Part, refusal: ApiError) -> Diagnosis:
        """`refusal` is of the pod with this one of the parts that must be left out."""
        fix = cure(part, pod, self._view)
        if part is Part.STEERING:
            grade = Grade.FAIL if self._is_own_version else Grade.WARN  # another version may add none
            return graded(grade, f"podwright's node affinity is refused: {refusal}", fix)
        if part is Part.TOPOLOGY:
            return fail(f"podwright's env or labels are refused: {refusal}", fix)
        what = "the native probe is refused"
        if not self._try(self._as_if_migrated(pod), without & ~part):
            what, fix = "the label or annotation of a rewritten pod is refused", _MARKS_CURE
        once_proved = self._view.vouching(Reason.UNVERIFIED)
        if rewritten_probes(admit_pod(pod, once_proved).patch.result):
            return fail(f"{what}: {refusal}", fix)
        return warn(f"once rewritten, the probe would be refused: {refusal}", fix)

    def _as_if_migrated(self, pod: Pod) -> Pod:
        """With native probes, and without the label and the record that a rewrite leaves."""
        patch = Patch(pod)
        rewrite_probes(patch, self._declared)
        patch.update_metadata("annotations", {names.PROBE_RECORD: None})
        patch.update_metadata("labels", {names.REWRITTEN: None})
        return patch.result

    def _try(self, pod: Pod, without: Part) -> ApiError | None:
        """The opt-outs take back what a live pod has already."""
        opt_outs = {key: value for part in without for key, value in _OPT_OUTS.get(part, {}).items()}
        facts = self._facts(node) if (node := pod["spec"].get("nodeName")) else None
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

    def _creation_as_bound(self, pod: Pod) -> Iterator[Diagnosis]:
        """With no pod to update, a new one that has the facts is the nearest thing."""
        placed = Patch(pod)
        placed.set(("spec",), "nodeName", names.REHEARSAL)
        plain, ours = (
            partial(self._create, admit_pod(placed.result, self._view, facts).patch.result, Part.TOPOLOGY)
            for facts in (None, self._facts(None))
        )
        if (refusal := _error_of(ours)) and not _error_of(plain):
            what = "if this policy covers updates too, nothing can update a pod once podwright has annotated it"
            yield _refused(Grade.WARN, what, refusal, cure(Part.TOPOLOGY, pod, self._view))

    def _binding(self, specimen: Specimen) -> Iterator[Diagnosis]:
        """Neither pod nor node exists: policies run before that matters, and the webhook is told to keep out."""
        if own := own_refusal(specimen.binding_refusal):
            yield fail(f"pods stay Pending: {own.cause}", own.next_step)
            return
        plain: Binding = {"metadata": {"name": names.REHEARSAL}, "target": {"name": names.REHEARSAL}}
        facts = self._facts(dig(specimen.running, "spec", "nodeName"))
        patch = Patch(plain)
        apply_plan(patch, plan_binding(plain, {"metadata": {}}, facts, self._view.config, specimen.owner_spec))

        def refusal_of(binding: Binding) -> ApiError | None:
            url = f"{self._pods}/{names.REHEARSAL}/binding"
            error = _error_of(partial(self._cluster.send, "POST", url, dry_run_query(EVERYTHING), binding))
            return None if isinstance(error, NotFound) else error

        if not (refusal := refusal_of(patch.result)):
            return
        fix = cure(Part.TOPOLOGY, specimen.pod, self._view, in_binding=True)
        if not (baseline := refusal_of(plain)):
            yield _refused(Grade.FAIL, _NO_FACTS, refusal, fix)
        elif self._in_scope and specimen.binding_refusal:
            yield fail(f"{_UNBOUND}: {specimen.binding_refusal}", fix)
        elif 'cannot create resource "pods/binding"' in str(baseline):
            self.may_bind = False
        elif not own_refusal(str(baseline)):  # of the made-up node, or else the new pod has shown it
            yield _fails_anyway("a Binding", baseline)

    def _any_update(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        """What a Binding delivers passes no policy on pods, which may then refuse the pod's every update."""
        undo = plan_topology(_annotated(pod, {names.TOPOLOGY: "skip"}), "", None, self._view.config, owner=owner)
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        if not undo or not (refusal := _error_of(partial(send, {}))):
            return
        if not _error_of(partial(send, {"metadata": {"labels": undo.labels, "annotations": undo.annotations}})):
            what = "podwright's labels or annotations get every update of the pod refused"
            yield _refused(Grade.FAIL, what, refusal, cure(Part.TOPOLOGY, pod, self._view))

    def _label_patch(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        node, view, now = pod["spec"]["nodeName"], self._view, int(time.time())
        plan = plan_topology(pod, node, self._facts(node), view.config, now, owner=owner, namespace=view.namespace)
        if not plan:
            return
        self.label_patches += 1
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        ours = {"metadata": {"labels": plan.labels, "annotations": plan.annotations}}
        if not (refusal := _error_of(partial(send, ours))):
            return
        if baseline := _error_of(partial(send, {})):
            yield _fails_anyway("the label patch", baseline)
        else:
            yield _refused(Grade.FAIL, "the label patch is refused", refusal, PATCH_CURE)

    def _facts(self, node: str | None) -> Strings:
        """Made up, if there is no node or the user may not read it."""
        if node:
            with suppress(Forbidden):
                found = self._cluster.find(path("nodes", name=node))
                return self._view.config.facts_of(dig(found, "metadata", "labels") or {})
        return dict.fromkeys(self._view.config.facts, "unknown")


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
        return not_checked(error, "run doctor again")
    return graded(grade, f"{what}: {error}", fix)


def _fails_anyway(what: str, error: ApiError) -> Diagnosis:
    advice = "mend that, or run doctor as someone who may create and patch these pods"
    return not_checked(f"{what} fails without podwright's changes too: {error}", advice)
