"""Whatever still runs the tool, in files or in a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from webhook.inventory.owner import Owner
from webhook.inventory.walk import Inventory
from webhook.kube.images import repository_of
from webhook.kube.objects import PROBE_KINDS, FieldPath, containers_of, dig
from webhook.kube.types import Pod
from webhook.policy.probes.record import rewritten_probes
from webhook.policy.probes.uses import commands_of, runs_script, runs_tool
from webhook.sources.inputs import Inputs

if TYPE_CHECKING:
    from webhook.cluster.client import Cluster


class Use(NamedTuple):
    image: str  # empty if it could be any
    what: str
    file: str = ""
    line: int = 0
    object: str = ""  # in a cluster: NAMESPACE/KIND/NAME
    script: str = ""  # the name of a script that might run the tool, where nothing shows that it does

    @property
    def place(self) -> str:
        return self.object or f"{self.file}:{self.line}"


@dataclass
class Usage:
    uses: dict[Use, None] = field(default_factory=dict)
    images: set[str] = field(default_factory=set)  # every one that was seen
    with_grpc_probes: set[str] = field(default_factory=set)  # repositories

    def add_files(self, inputs: Inputs) -> None:
        in_containers = set()
        for resource in inputs.resources():
            for at, template in resource.templates:
                for within, use in self._uses_in(template):
                    file, line = resource.origin.locate(at + within)
                    located = use._replace(what=f"{resource.title} {use.what}", file=file, line=line)
                    for image in use.image, *(each.new for each in inputs.renamings(resource, use.image)):
                        self.uses[located._replace(image=image)] = None
                    if not use.script:
                        in_containers.add((file, use.image))
        for each in inputs.unexplained():
            if (each.file, each.image) not in in_containers or not each.image:
                self.uses[Use(each.image, each.what, each.file, each.line)] = None

    def add_cluster(self, cluster: "Cluster", namespace: str | None) -> None:
        inventory = Inventory.of(cluster, namespace)
        for workload, _, template in inventory.controllers():
            if template:
                self._add_live(workload.name, template, "")
        for workload, pod in inventory.pods(terminating=True):
            self._add_live(workload.name, pod, "" if workload.name.kind == "Pod" else "running pods: ")

    def _add_live(self, workload: Owner, pod: Pod, prefix: str) -> None:
        """One line stands for all of a workload's replicas."""
        for _, use in self._uses_in(pod):
            self.uses[use._replace(what=prefix + use.what, object="/".join(workload.identity))] = None

    def _uses_in(self, pod: Pod) -> Iterator[tuple[FieldPath, Use]]:
        for found in rewritten_probes(pod):
            what = f"{found.container['name']} {found.kind} is native only through admission"
            yield found.path, Use(found.container.get("image") or "", what)
        for at, container in containers_of(pod):
            image, name = container.get("image") or "", container.get("name") or ""
            self.images.add(image)
            if any(dig(container, kind, "grpc") for kind in PROBE_KINDS):
                self.with_grpc_probes.add(repository_of(image))
            for each in commands_of(container):
                if runs_tool(each, container):
                    yield at + each.path, Use(image, f"{name} {each.name} runs the tool")
                elif script := runs_script(each):
                    what = f"{name} {each.name} runs {script}, which was not seen and might run the tool"
                    yield at + each.path, Use(image, what, script=script)

    def remaining(self, files_seen: Iterable[str], image: str | None) -> list[Use]:
        """A script counts only in an image that is likely to hold the tool, and only if we have not read it."""
        seen, likely = set(files_seen), self.with_grpc_probes | {repository_of(image or "")}
        return [
            use
            for use in self.uses
            if not use.script or (use.script not in seen and repository_of(use.image) in likely)
        ]
