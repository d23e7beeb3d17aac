"""Would a Binding be refused only with podwright's changes?"""

from collections.abc import Iterator
from functools import partial

from webhook import names
from webhook.audit.doctor.rehearsal.inputs import facts_of_node
from webhook.audit.doctor.rehearsal.outcomes import error_of, not_checked, refused
from webhook.audit.doctor.specimens import Specimen
from webhook.core.rehearsal.causes import cure, own_refusal
from webhook.core.rehearsal.field_manager import EVERYTHING, dry_run_query
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import Part
from webhook.core.rules.pod import apply_plan
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.kube.patch import Patch
from webhook.kube.types import Binding
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.topology.rules.binding import plan_binding

_UNBOUND = "pods stay Pending, since the Binding is refused"
_NO_FACTS = "pods start without their facts, or stay Pending if they need them, since the Binding is refused"


class Bindings:
    def __init__(self, cluster: Cluster, view: NamespaceView, *, in_scope: bool) -> None:
        self._cluster, self._view, self._in_scope = cluster, view, in_scope
        self._pods = path("pods", view.namespace["metadata"]["name"])
        self.may_bind = True

    def run(self, specimen: Specimen) -> Iterator[Diagnosis]:
        """Neither pod nor node exists: policies run before that matters, and the webhook is told to keep out."""
        if own := own_refusal(specimen.binding_refusal):
            yield Diagnosis(Grade.FAIL, f"pods stay Pending: {own.cause}", own.next_step.advice)
            return
        plain: Binding = {"metadata": {"name": names.REHEARSAL}, "target": {"name": names.REHEARSAL}}
        node = dig(specimen.running, "spec", "nodeName")
        facts = (
            facts_of_node(self._cluster, node, self._view.config)
            if node
            else dict.fromkeys(self._view.config.facts, "unknown")
        )
        patch = Patch(plain)
        apply_plan(patch, plan_binding(plain, {"metadata": {}}, facts, self._view.config, specimen.owner_spec))

        def refusal_of(binding: Binding) -> ApiError | None:
            url = f"{self._pods}/{names.REHEARSAL}/binding"
            error = error_of(partial(self._cluster.send, "POST", url, dry_run_query(EVERYTHING), binding))
            return None if isinstance(error, NotFound) else error

        if not (refusal := refusal_of(patch.result)):
            return
        fix = cure(Part.TOPOLOGY, specimen.pod, self._view).replace("env, ", "Binding ")
        if not (baseline := refusal_of(plain)):
            yield refused(Grade.FAIL, _NO_FACTS, refusal, fix)
        elif self._in_scope and specimen.binding_refusal:
            yield Diagnosis(Grade.FAIL, f"{_UNBOUND}: {specimen.binding_refusal}", fix)
        elif 'cannot create resource "pods/binding"' in str(baseline):
            self.may_bind = False
        elif not own_refusal(str(baseline)):  # of the made-up node, or else the new pod has shown it
            yield not_checked("a Binding", baseline)
