"""Dry-running a pod with and without podwright's changes, so that the API server says what refuses only ours."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from webhook.audit.rules.blocked_labels import PATCH_CURE
from webhook.audit.rules.refused_pods import PROBE_CURE, TOPOLOGY_CURE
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
from webhook.policy.pod import admit_pod, annotation_variables, apply_plan
from webhook.policy.probes.record import rewritten_probes
from webhook.policy.probes.rewrite import rewrite_probes
from webhook.policy.probes.verdict import NamespaceView
from webhook.policy.scope import skips_topology
from webhook.policy.topology import plan_topology

_DRY_RUN = {"dryRun": "All"}
_NO_REWRITE = {names.PROBES: "keep"}
_NO_TOPOLOGY = {names.TOPOLOGY: "skip"}
_NOBODY = "podwright-rehearsal"
_UNBOUND = "pods stay Pending, since the Binding is refused"
_BINDING_CURE = (
    "let the policy allow podwright's labels and annotations on pods/binding, "
    f"or annotate the pod template with {names.TOPOLOGY}: skip"
)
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
        if not (refusal := self._try(pod, {})):
            return
        if baseline := self._try(pod, _NO_REWRITE | _NO_TOPOLOGY):
            yield _not_checked("a new pod", baseline)
            return
        of_probe, of_topology = self._try(pod, _NO_TOPOLOGY), self._try(pod, _NO_REWRITE)
        if of_probe:
            what, cure = "the native probe is refused", PROBE_CURE
            if not self._try(self._as_if_migrated(pod), _NO_TOPOLOGY):
                what, cure = "the label or annotation of a rewritten pod is refused", _MARKS_CURE
            if rewritten_probes(admit_pod(pod, self._view).patch.result):
                yield _refused(Grade.FAIL, what, of_probe, cure)
            else:
                yield _refused(Grade.WARN, "once rewritten, the probe would be refused", of_probe, cure)
        if of_topology:
            yield _refused(Grade.FAIL, "podwright's env or labels are refused", of_topology, TOPOLOGY_CURE)
        if not of_probe and not of_topology:
            yield _refused(Grade.FAIL, "the native probe and the env are refused together", refusal, PROBE_CURE)

    def _as_if_migrated(self, pod: Pod) -> Pod:
        """With native probes, and without the label and the record that a rewrite leaves."""
        patch = Patch(pod)
        rewrite_probes(patch, self._declared)
        patch.update_metadata("annotations", {names.PROBE_RECORD: None})
        patch.update_metadata("labels", {names.REWRITTEN: None})
        return patch.result

    def _try(self, pod: Pod, opt_outs: Strings) -> ApiError | None:
        """Create the pod with the changes that the opt-outs leave."""
        facts = self._facts_of(node) if (node := pod["spec"].get("nodeName")) else None
        changed = admit_pod(_annotated(pod, dict(opt_outs)), self._declared, facts).patch.result
        if not self._in_scope:  # no webhook needs telling, and a policy might object to the annotations themselves
            changed = _annotated(changed, {key: annotations_of(pod).get(key) for key in opt_outs})
        return _error_of(partial(self._create, changed))

    def _create(self, pod: Pod) -> None:
        created = self._cluster.send("POST", self._pods, _DRY_RUN, pod)
        if len(rewritten_probes(created)) < len(rewritten_probes(pod)):
            # The webhook stepped back. Without the record, it takes the native probes for the author's.
            self._cluster.send("POST", self._pods, _DRY_RUN, _annotated(pod, {names.PROBE_RECORD: None}))

    def _binding(self, specimen: Specimen) -> Iterator[Diagnosis]:
        """Neither pod nor node exists: policies run before that matters, and the webhook adds nothing of its own."""
        plain: Binding = {"metadata": {"name": _NOBODY}, "target": {"name": _NOBODY}}
        node = dig(specimen.running, "spec", "nodeName")
        facts = self._facts_of(node) if node else dict.fromkeys(self._view.config.facts, "unknown")
        patch = Patch(plain)
        apply_plan(patch, plan_binding(plain, {"metadata": {}}, facts, self._view.config, specimen.owner_spec))

        def refusal_of(binding: Binding) -> ApiError | None:
            error = _error_of(partial(self._cluster.send, "POST", f"{self._pods}/{_NOBODY}/binding", _DRY_RUN, binding))
            return None if isinstance(error, NotFound) else error

        if not (refusal := refusal_of(patch.result)):
            return
        if not refusal_of(plain):
            yield _refused(Grade.FAIL, _UNBOUND, refusal, _BINDING_CURE)
            return
        self.may_bind = False
        if self._in_scope and specimen.binding_refusal:
            yield Diagnosis(Grade.FAIL, f"{_UNBOUND}: {specimen.binding_refusal}", _BINDING_CURE)

    def _creation_as_bound(self, pod: Pod) -> Iterator[Diagnosis]:
        """With no pod to update, a new one that has the facts is the nearest thing."""
        placed = Patch(pod)
        placed.set(("spec",), "nodeName", _NOBODY)
        plain, ours = (
            partial(self._create, admit_pod(placed.result, self._view, facts).patch.result)
            for facts in (None, dict.fromkeys(self._view.config.facts, "unknown"))
        )
        if (refusal := _error_of(ours)) and not _error_of(plain):
            what = "if this policy covers updates too, nothing can update a pod once podwright has annotated it"
            yield _refused(Grade.WARN, what, refusal, TOPOLOGY_CURE)

    def _any_update(self, pod: Pod, owner: OwnerSpec | None) -> Iterator[Diagnosis]:
        """What a Binding delivers passes no policy on pods, which may then refuse the pod's every update."""
        undo = plan_topology(_annotated(pod, dict(_NO_TOPOLOGY)), "", None, self._view.config, owner=owner)
        send = partial(self._cluster.merge, pod_path(pod), query=_DRY_RUN)
        if not undo or not (refusal := _error_of(partial(send, {}))):
            return
        if not _error_of(partial(send, {"metadata": {"labels": undo.labels, "annotations": undo.annotations}})):
            what = "podwright's labels or annotations get every update of the pod refused"
            yield _refused(Grade.FAIL, what, refusal, TOPOLOGY_CURE)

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


def _refused(grade: Grade, what: str, error: ApiError, cure: str) -> Diagnosis:
    if not error.is_refusal:
        return Diagnosis(Grade.WARN, f"not checked: {error}", "run doctor again")
    return Diagnosis(grade, f"{what}: {error}", cure)


def _not_checked(what: str, error: ApiError) -> Diagnosis:
    message = f"not checked: {what} fails without podwright's changes too: {error}"
    return Diagnosis(Grade.WARN, message, "mend that, or run doctor as someone who may create and patch these pods")
