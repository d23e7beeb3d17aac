"""Finding a cluster's evidence for a manifest, whose image may run under another name or tag."""

from collections.abc import Callable

from webhook.core.rules.namespace import NamespaceView
from webhook.files.sources.resource import Renaming
from webhook.kube.images import short_name
from webhook.kube.objects import containers_of
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.probes.rules.evidence import Reachability, subject_of
from webhook.probes.rules.reasons import Objection, Reason
from webhook.probes.rules.verdict import Verdict, judge_probes

_NAME_THE_IMAGE = "deploy these files first, or make them name the image that runs"


def judge_as_deployed(pod: Pod, view: NamespaceView, renamings: Callable[[str], list[Renaming]]) -> list[Verdict]:
    """A failure under any of an image's names outweighs proof under another."""
    verdicts = judge_probes(pod, view)
    for path, container in containers_of(pod):
        for renaming in renamings(image := container.get("image") or ""):
            renamed = Patch(pod)
            renamed.set(path, "image", renaming.applied_to(image))
            for verdict, other in zip(verdicts, judge_probes(renamed.result, view), strict=True):
                if other.evidence and (not verdict.evidence or verdict.evidence.result is Reachability.PROVED):
                    verdict.objections, verdict.evidence = other.objections, other.evidence
    for verdict in verdicts:
        is_unverified = verdict.objections and verdict.objections[-1].reason is Reason.UNVERIFIED
        if is_unverified and (running := _other_proved_image(pod, verdict, view)):
            detail = f"the proof is for the image {running}, but the files name {verdict.container.get('image')}"
            verdict.objections[-1] = Objection(Reason.UNVERIFIED, detail, _NAME_THE_IMAGE)
    return verdicts


def _other_proved_image(pod: Pod, verdict: Verdict, view: NamespaceView) -> str:
    ours = subject_of(view.namespace["metadata"]["name"], pod, verdict.container, verdict.call.port, view.config)
    proved = [
        each
        for server, each in view.evidence.observations.items()
        if each.result is Reachability.PROVED and (server.namespace, server.port) == (ours.namespace, ours.port)
        if server.image != ours.image and short_name(ours.image) in ("", short_name(server.image))
    ]
    return max(proved, key=lambda each: each.seen).subject.image if proved else ""
