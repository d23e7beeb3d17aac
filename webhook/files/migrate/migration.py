"""Deciding which probes change. The sources make the edits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from webhook.core.rules.namespace import NamespaceView
from webhook.files.migrate.proof import judge_as_deployed
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import Contents, FileEdit
from webhook.files.sources.resource import Change, Resource
from webhook.kube.images import surely_not_among
from webhook.kube.objects import FieldPath, containers_of
from webhook.kube.types import Pod
from webhook.probes.rules.uses import possible_uses_of_tool
from webhook.probes.rules.verdict import Verdict, judge_probes

_FRAGMENT = (
    "the container has no image, so this looks like a patch; change it and its base together, by hand, "
    "or the probe gets a second handler"
)


@dataclass(slots=True)
class ProbeDecision:
    resource: Resource
    verdict: Verdict
    path: FieldPath  # of the probe, within the resource
    change: Change | None = None
    obstacle: str = ""  # why a migratable probe was left all the same


@dataclass(slots=True)
class Migration:
    contents: Contents
    edits: list[FileEdit]
    decisions: list[ProbeDecision]


@dataclass(frozen=True)
class Migrator:
    inputs: Inputs
    view_of: Callable[[str], NamespaceView]
    raise_timeout: bool = False
    proved_only: bool = False

    def migrate(self, contents: Contents) -> Migration:
        decisions = [decision for resource in contents.resources for decision in self._decide(resource)]
        fix = self.inputs.fix(contents, [decision.change for decision in decisions if decision.change])
        for decision in decisions:
            if decision.change and (refusal := fix.refused.get(decision.change)):
                decision.change, decision.obstacle = None, refusal
        return Migration(contents, fix.edits, decisions)

    def _decide(self, resource: Resource) -> Iterator[ProbeDecision]:
        def judge(pod: Pod) -> list[Verdict]:
            view = self.view_of(resource.namespace)
            if not self.proved_only:
                return judge_probes(pod, view)
            return judge_as_deployed(pod, view, partial(self.inputs.renamings, resource))

        for path, template in resource.templates:
            for verdict in judge(template):
                decision = ProbeDecision(resource, verdict, resource.path_of(path, verdict.path))
                if self.inputs.sets_aside(resource, decision.path):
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

    def _obstacle(self, change: Change, verdict: Verdict) -> str:
        if self.proved_only and not verdict.evidence:
            return (
                "the cluster has not proved it; run `podwright audit` there to see why, or migrate without --verified"
            )
        if found := self.inputs.obstacle(change, verdict):
            return found
        return "" if verdict.container.get("image") else _FRAGMENT


def seeing_files(inputs: Inputs, view_of: Callable[[str], NamespaceView]) -> Callable[[str], NamespaceView]:
    """With the ConfigMaps and Services among the files in view."""
    return cache(lambda namespace: replace(view_of(namespace), surroundings=inputs.surroundings))


def freed_images(migrations: list[Migration], inputs: Inputs) -> list[str]:
    """Images whose probes change here, and in which nothing that these files show may still run the tool."""
    if inputs.errors or inputs.gaps:
        return []
    changed = [each.verdict for migration in migrations for each in migration.decisions if each.change]
    gone = {(id(verdict.container), verdict.kind) for verdict in changed}
    needed, patched = {mention.image for mention in inputs.unexplained()}, set()
    for resource in (resource for migration in migrations for resource in migration.contents.resources):
        for container in (container for _, template in resource.templates for _, container in containers_of(template)):
            if any((id(container), use) not in gone for use in possible_uses_of_tool(container)):
                if image := container.get("image"):
                    needed |= {image, *(renaming.new for renaming in inputs.renamings(resource, image))}
                else:
                    patched.add(container.get("name"))
    needed |= {verdict.container["image"] for verdict in changed if verdict.name in patched}
    images = {verdict.container["image"] for verdict in changed} - needed
    return sorted(surely_not_among(images, needed))
