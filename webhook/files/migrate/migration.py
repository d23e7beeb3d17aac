"""Deciding which probes change. The sources make the edits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from webhook.core.rules.namespace import NamespaceView
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import Contents, Fix
from webhook.files.sources.mentions import Mention
from webhook.files.sources.problems import obstacle
from webhook.files.sources.resource import Change, Renaming, Resource
from webhook.files.sources.set_aside import SetAside
from webhook.kube.images import short_name, surely_not_among
from webhook.kube.objects import FieldPath, containers_of
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.probes.rules.evidence import Reachability, subject_of
from webhook.probes.rules.reasons import Objection, Reason
from webhook.probes.rules.uses import possible_uses_of_tool
from webhook.probes.rules.verdict import Verdict, judge_probes
from webhook.reports.problem import Problem

_NAME_THE_IMAGE = "deploy these files first, or make them name the image that runs"
_FRAGMENT = obstacle(
    "no-image",
    "the container has no image, so this looks like a patch",
    "change it and its base together, by hand, or the probe gets a second handler",
)
_UNPROVED = obstacle(
    "unproved", "the cluster has not proved it", "run `podwright audit` there to see why, or migrate without --verified"
)


@dataclass(slots=True)
class ProbeDecision:
    resource: Resource
    verdict: Verdict
    path: FieldPath  # of the probe, within the resource
    change: Change | None = None
    obstacle: Problem | None = None  # why a migratable probe was left all the same


@dataclass(slots=True)
class Migration:
    contents: Contents
    fix: Fix
    decisions: list[ProbeDecision]
    set_aside: list[SetAside]


@dataclass(frozen=True)
class Migrator:
    inputs: Inputs
    view_of: Callable[[str], NamespaceView]
    raise_timeout: bool = False
    proved_only: bool = False

    def migrate(self, contents: Contents) -> Migration:
        found = [each for resource in contents.resources for each in self._decide(resource)]
        decisions = [each for each in found if isinstance(each, ProbeDecision)]
        fix = self.inputs.source_of[contents].fix(contents, [each.change for each in decisions if each.change])
        for decision in decisions:
            if decision.change and (refusal := fix.refused.get(decision.change)):
                decision.change, decision.obstacle = None, refusal
        return Migration(contents, fix, decisions, [each for each in found if isinstance(each, SetAside)])

    def _decide(self, resource: Resource) -> Iterator[ProbeDecision | SetAside]:
        def judge(pod: Pod) -> list[Verdict]:
            view = self.view_of(resource.namespace)
            if not self.proved_only:
                return judge_probes(pod, view)
            return _judge_as_deployed(pod, view, partial(self.inputs.overlays.renamings, resource))

        for path, template in resource.templates:
            for verdict in judge(template):
                decision = ProbeDecision(resource, verdict, resource.path_of(path, verdict.path))
                if set_aside := self.inputs.set_aside_at(resource, decision.path):
                    yield set_aside
                    continue
                if not verdict.objections:
                    timeout = verdict.raised_timeout if self._may_raise_timeout(resource) else None
                    change = Change(resource, decision.path, verdict.handler, timeout, judge)
                    decision.obstacle = self._obstacle(change, verdict)
                    if not decision.obstacle:
                        decision.change = change
                yield decision

    def _may_raise_timeout(self, resource: Resource) -> bool:
        return self.raise_timeout and self.view_of(resource.namespace).config.probes.raise_timeout

    def _obstacle(self, change: Change, verdict: Verdict) -> Problem | None:
        if self.proved_only and not verdict.evidence:
            return _UNPROVED
        return (
            self.inputs.overlays.obstacle(change.resource, change.path, verdict)
            or self.inputs.surroundings.schema_obstacle(change)
            or (None if verdict.container.get("image") else _FRAGMENT)
        )


def seeing_files(inputs: Inputs, view_of: Callable[[str], NamespaceView]) -> Callable[[str], NamespaceView]:
    """With the ConfigMaps and Services among the files in view."""
    return cache(lambda namespace: replace(view_of(namespace), surroundings=inputs.surroundings))


def after_migrations(migrations: list[Migration], inputs: Inputs) -> Inputs:
    """The inputs as the migrations leave them."""
    fixed = replace(inputs, fixes={each.contents: each.fix for each in migrations})
    return fixed.adding(each for migration in migrations for each in migration.set_aside)


def freed_images(migrations: list[Migration], inputs: Inputs, uses: list[Mention]) -> list[str]:
    """Images whose probes change here, and in which nothing that these files show may still run the tool."""
    if inputs.errors or inputs.gaps:
        return []
    changed = [each.verdict for migration in migrations for each in migration.decisions if each.change]
    gone = {(id(verdict.container), verdict.kind) for verdict in changed}
    needed, patched = {mention.image for mention in uses}, set()
    for resource in (resource for migration in migrations for resource in migration.contents.resources):
        for container in (container for _, template in resource.templates for _, container in containers_of(template)):
            if any((id(container), use) not in gone for use in possible_uses_of_tool(container)):
                if image := container.get("image"):
                    needed |= {image, *(renaming.new for renaming in inputs.overlays.renamings(resource, image))}
                else:
                    patched.add(container.get("name"))
    needed |= {verdict.container["image"] for verdict in changed if verdict.name in patched}
    images = {verdict.container["image"] for verdict in changed} - needed
    return sorted(surely_not_among(images, needed))


def _judge_as_deployed(pod: Pod, view: NamespaceView, renamings: Callable[[str], list[Renaming]]) -> list[Verdict]:
    """An image may run under another name or tag. A failure under any of them outweighs proof under another."""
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
