"""Turning verdicts into changes, and undoing or repeating them where that is needed."""

from dataclasses import dataclass

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import FieldPath, annotations_fit, annotations_of, controller_of, dig, labels_of
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.probes.rules.mesh import sidecar_mesh
from webhook.probes.rules.reasons import Objection, Reason
from webhook.probes.rules.record import ProbeRecord, RecordedProbe, Rewritten, read_probe_record, recorded_probes
from webhook.probes.rules.verdict import OTHER_HANDLERS, Verdict, judge_probes, owner_vouches
from webhook.topology.rules.ownership import OwnerSpec

_UNDONE = Objection(Reason.UNDONE, "a later webhook took the native probe away")


@dataclass(slots=True)
class ProbeChanges:
    verdicts: list[Verdict]
    too_large: bool = False  # the record of the originals did not fit, so nothing was rewritten


def rewrite_probes(
    patch: Patch[Pod], view: NamespaceView, owner: OwnerSpec | None = None, objection: Objection | None = None
) -> ProbeChanges:
    had_record = names.PROBE_RECORD in annotations_of(patch.result)
    record, undone = _review_earlier_rewrites(patch, view) if had_record else (ProbeRecord(), set())
    verdicts = judge_probes(patch.result, view)
    for verdict in verdicts:
        if verdict.objections:
            continue
        if verdict.path in undone:
            verdict.objections.append(_UNDONE)
        elif objection:
            verdict.objections.append(objection)
    migratable = [verdict for verdict in verdicts if not verdict.objections]
    if not migratable and not had_record:
        return ProbeChanges(verdicts)

    timeouts = [verdict.raised_timeout if view.config.probes.raise_timeout else None for verdict in migratable]
    for verdict, timeout in zip(migratable, timeouts, strict=True):
        entry: RecordedProbe = {"exec": verdict.probe["exec"], "grpc": verdict.handler}
        if timeout:
            entry["timeoutSeconds"] = verdict.probe.get("timeoutSeconds") or 1
        record.add(verdict.name, verdict.kind, entry)
    if not _store(patch, record, may_label=owner is None or owner.allows(names.REWRITTEN, "true")):
        return ProbeChanges(verdicts, too_large=bool(migratable))
    for verdict, timeout in zip(migratable, timeouts, strict=True):
        patch.remove(verdict.path, "exec")
        patch.set(verdict.path, "grpc", verdict.handler)
        if timeout:
            patch.set(verdict.path, "timeoutSeconds", timeout)
    return ProbeChanges(verdicts)


def _store(patch: Patch[Pod], record: ProbeRecord, *, may_label: bool) -> bool:
    pod = patch.result
    owner = controller_of(pod).get("uid", "")
    if not record.probes:
        patch.update_metadata("annotations", {names.PROBE_RECORD: None})
        if not owner or record.owner == owner:
            patch.update_metadata("labels", {names.REWRITTEN: None})
        return True
    labelled = names.REWRITTEN in labels_of(pod)
    if not labelled:
        record.owner = owner
    change = {names.PROBE_RECORD: record.dump()}
    if not annotations_fit(annotations_of(pod), change):
        return False
    patch.update_metadata("annotations", change)
    if may_label and not labelled:
        patch.update_metadata("labels", {names.REWRITTEN: "true"})
    return True


def _review_earlier_rewrites(patch: Patch[Pod], view: NamespaceView) -> tuple[ProbeRecord, set[FieldPath]]:
    """Judge each rewrite again, against the pod as other webhooks have left it, and undo those that no longer hold.

    Returns the part of the record that still holds, and the probes that must not be rewritten a second time.
    """
    pod, earlier = patch.result, read_probe_record(patch.result)
    rewrites = list(recorded_probes(pod, earlier))
    as_written = Patch(pod)
    for found in rewrites:
        _restore(as_written, found)
    verdicts = {verdict.path: verdict for verdict in judge_probes(as_written.result, view)}
    # A template that was copied from a pod is its author's word, and its image may have lost the binary since.
    copied = earlier.owner != controller_of(pod).get("uid", "")
    must_go = annotations_of(pod).get(names.PROBES, "migrate") != "migrate" or (
        sidecar_mesh(pod) and not owner_vouches(pod)
    )

    record, undone = ProbeRecord(owner=earlier.owner), set()
    for found in rewrites:
        handlers = {handler for handler in ("exec", *OTHER_HANDLERS) if found.probe.get(handler)}
        if not handlers:
            _restore(patch, found)
            undone.add(found.path)
        elif found.intact and len(handlers) > 1:  # someone took the probe for one that lacks a handler
            patch.remove(found.path, "grpc")
            undone.add(found.path)
        elif found.intact:
            verdict = verdicts.get(found.path)
            holds = verdict and not verdict.objections and verdict.handler == found.original["grpc"]
            if holds or (copied and not must_go):
                record.add(found.container["name"], found.kind, found.original)
            else:
                _restore(patch, found)
        elif must_go and _redirected_by_mesh(found):
            _restore(patch, found)
    return record, undone


def _restore(patch: Patch[Pod], found: Rewritten) -> None:
    for handler in OTHER_HANDLERS:
        if handler in found.probe:
            patch.remove(found.path, handler)
    patch.set(found.path, "exec", found.original["exec"])
    if "timeoutSeconds" in found.original:
        patch.set(found.path, "timeoutSeconds", found.original["timeoutSeconds"])


def _redirected_by_mesh(found: Rewritten) -> bool:
    """Istio and Kuma turn a gRPC probe into an HTTP call to their own agent."""
    return str(dig(found.probe, "httpGet", "path")).startswith(("/app-health/", "/grpc/"))
