"""Whatever still runs the tool, in files or in a cluster."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from webhook.files.removal.scripts import expanded, started_by, variable_programs
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.mentions import Mention
from webhook.files.sources.resource import Renaming
from webhook.files.sources.set_aside import SetAside
from webhook.kube.images import short_name
from webhook.kube.inventory import Inventory
from webhook.kube.objects import PROBE_KINDS, FieldPath, containers_of, dig
from webhook.kube.types import Container, Pod
from webhook.kube.workloads import Owner
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.uses import ContainerCommand, commands_of, runs_script, runs_tool
from webhook.reports.problem import NextStep

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster


class UseKind(Enum):
    PROBE = auto()
    COMMAND = auto()  # a hook, or the container's own
    MENTION = auto()


class Use(NamedTuple):
    image: str  # empty if it could be any
    what: str
    file: str = ""
    line: int = 0
    object: str = ""  # in a cluster: NAMESPACE/KIND/NAME
    script: str = ""  # a script's path or a variable that might run the tool, where nothing shows that it does
    kind: UseKind = UseKind.PROBE
    next_step: NextStep | None = None  # of a mention

    @property
    def place(self) -> str:
        return self.object or f"{self.file}:{self.line}"


@dataclass
class Usage:
    uses: dict[Use, None] = field(default_factory=dict)
    images: set[str] = field(default_factory=set)  # every one that was seen
    with_grpc_probes: set[str] = field(default_factory=set)
    # For an image, the others whose files may reach it through a volume of its pod.
    suppliers: dict[str, set[str]] = field(default_factory=dict)
    set_aside: list[SetAside] = field(default_factory=list)

    @property
    def short_names(self) -> set[str]:
        return set(map(short_name, self.images))

    def add_files(self, inputs: Inputs, mentions: list[Mention]) -> None:
        self.add_images(inputs)
        in_containers = set()
        for resource in inputs.resources():
            for at, template in resource.templates:
                for within, use in _uses_in(template):
                    if set_aside := inputs.set_aside_at(resource, resource.path_of(at, within)):
                        self.set_aside.append(set_aside)
                        continue
                    file, line = resource.origin.locate(resource.path_of(at, within))
                    located = use._replace(what=f"{resource.title} {use.what}", file=file, line=line)
                    for image in use.image, *(each.new for each in inputs.overlays.renamings(resource, use.image)):
                        self.uses[located._replace(image=image)] = None
                    if not use.script:
                        in_containers.add((file, use.image))
        for each in mentions:
            if (each.file, each.image) not in in_containers or not each.image:
                use = Use(each.image, each.what, each.file, each.line, kind=UseKind.MENTION, next_step=each.next_step)
                self.uses[use] = None

    def add_images(self, inputs: Inputs) -> None:
        for resource in inputs.resources():
            for _, template in resource.templates:
                self._add_pod(template, partial(inputs.overlays.renamings, resource))

    def _add_pod(self, pod: Pod, renamings: Callable[[str], list[Renaming]] = lambda _: []) -> None:
        def names(image: str | None) -> set[str]:
            return {image or "", *(each.new for each in renamings(image or ""))}

        mounted = (dig(volume, "image", "reference") for volume in dig(pod, "spec", "volumes") or ())
        suppliers = set[str]().union(*map(names, filter(None, mounted)))
        for at, container in containers_of(pod):
            if container.get("image") and ("initContainers" in at or container.get("volumeMounts")):
                suppliers |= names(container.get("image"))
        for _, container in containers_of(pod):
            images = names(container.get("image"))
            self.images.update(images)
            if any(dig(container, kind, "grpc") for kind in PROBE_KINDS):
                self.with_grpc_probes.update(images)
            for image in images:
                self.suppliers.setdefault(image, set()).update(suppliers - images)

    def add_cluster(self, cluster: "Cluster", namespace: str | None) -> None:
        inventory = Inventory.of(cluster, namespace)
        for workload, _, template in inventory.controllers():
            if template:
                self._add_live(workload.name, template, "")
        for workload, pod in inventory.pods(terminating=True):
            self._add_live(workload.name, pod, "" if workload.name.kind == "Pod" else "running pods: ")

    def _add_live(self, workload: Owner, pod: Pod, prefix: str) -> None:
        """One line stands for all of a workload's replicas."""
        self._add_pod(pod)
        for _, use in _uses_in(pod):
            self.uses[use._replace(what=prefix + use.what, object="/".join(workload.identity))] = None


def _uses_in(pod: Pod) -> Iterator[tuple[FieldPath, Use]]:
    for found in rewritten_probes(pod):
        what = f"{found.container['name']} {found.kind} is native only because podwright rewrote it"
        yield found.path, Use(found.container.get("image") or "", what)
    for at, container in containers_of(pod):
        image, name = container.get("image") or "", container.get("name") or ""
        for each in commands_of(container):
            if runs_tool(each, container):
                kind = UseKind.PROBE if each.name in PROBE_KINDS else UseKind.COMMAND
                yield at + each.path, Use(image, f"{name} {each.name} runs the tool", kind=kind)
            elif each.name != "command":
                for script in _unknown_programs(each, container):
                    yield at + each.path, Use(image, f"{name} {each.name} runs {script}", script=script)


def _unknown_programs(command: ContainerCommand, container: Container) -> list[str]:
    env = {each.get("name") or "": str(each.get("value") or "") for each in container.get("env") or ()}
    programs, argv = variable_programs(command.argv, env), expanded(command.argv, env)
    if script := runs_script(command._replace(argv=argv)):
        words = re.findall(r"[\w./${}-]+", " ".join(argv))
        programs.append(next((word for word in words if word.rpartition("/")[2] == script), script))
        programs += filter(lambda each: runs_script(command._replace(argv=[each])), started_by(" ".join(argv)))
    return list(dict.fromkeys(programs))
