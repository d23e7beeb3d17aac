"""Deciding which Dockerfiles can lose the tool."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from webhook.documents.text import FileError
from webhook.errors import UserError
from webhook.files.dockerfile.source import Dockerfile
from webhook.files.removal.builds import Builds
from webhook.files.removal.deployers import Deployer, unread_deployers
from webhook.files.removal.repository import Repository, Stages, stages_of
from webhook.files.removal.scripts import unread_part
from webhook.files.removal.uses import Usage, Use, UseKind
from webhook.files.sources.files import InputFile
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.set_aside import COMMENT, SetAside
from webhook.kube.images import could_be_same, repository_of, short_name
from webhook.reports.problem import NextStep


class Status(StrEnum):
    REMOVABLE = "removable"
    REMOVED = "removed"
    IN_USE = "in-use"
    BY_HAND = "by-hand"
    UNKNOWN = "unknown"
    NOT_CHOSEN = "not-chosen"


@dataclass
class Removal:
    dockerfile: Dockerfile
    status: Status
    cause: str = ""
    blocked_by: list[Use] = field(default_factory=list)
    evidence: str = ""  # why its image's manifests count as seen
    step: NextStep = field(default_factory=NextStep)  # what to do by hand
    images: list[str] = field(default_factory=list)  # that it builds, as far as they are known
    lacks_evidence: bool = False
    deployer: Deployer | None = None  # that was not read, and may deploy one of them
    copied_by: str = ""  # a Dockerfile that may copy the tool from its image
    free_as: list[str] = field(default_factory=list)  # images named like it, as which no use would hold it back

    @property
    def held_only_by_known_images(self) -> bool:
        return bool(self.blocked_by) and all(short_name(use.image) for use in self.blocked_by)

    @property
    def may_go(self) -> bool:
        """Whether the manifests that never mention the tool can change its status, or its next step."""
        if self.status in (Status.REMOVABLE, Status.BY_HAND):
            return True
        return self.lacks_evidence or self.held_only_by_known_images


@dataclass
class RemovalPlan:
    removals: list[Removal]
    uses: list[Use]  # that concern the chosen images, or all
    blind_spot: str  # why nothing can be called unused, if so
    binaries: list[str]  # copies of the tool among the files
    has_pairs: bool
    set_aside: list[SetAside]


@dataclass(frozen=True)
class _Product:
    """What is known of the images that one Dockerfile builds."""

    dockerfile: str  # its real path
    stages: Stages
    images: set[str]
    is_declared: bool  # by the repository's build files, rather than by the user
    may_be_any: bool  # none is known, or others build on one and so inherit the tool


@dataclass
class Planner:
    inputs: Inputs
    usage: Usage
    repository: Repository
    pairs: list[tuple[str, str]]  # each a Dockerfile, and an image that it builds
    assume_unused: bool

    def plan(self) -> RemovalPlan:
        removals = [self._decide(each) for each in self._dockerfiles]
        staying = [each.dockerfile for each in removals if each.status is not Status.REMOVABLE]
        for removal in removals:
            name = removal.dockerfile.file.name
            images = self._known_images(name) or {""}
            deployed = self._builds.short_names_of(name, self.usage.images)
            removal.images = sorted(
                self._builds.named_images(name) or deployed or self._builds.declared_images(name) - {""}
            )
            copiers = (each for each in staying for image in images if _takes_tool_from_our_image(each, image))
            if removal.status is Status.REMOVABLE and (copier := next(copiers, None)):
                removal.status, removal.copied_by = Status.IN_USE, copier.file.name
                removal.cause = f"{removal.copied_by} may copy the tool from its image"
        uses = self._uses
        if self.pairs:
            concerned = {
                use
                for path, images in self._builds.chosen.items()
                for use in self._blockers(InputFile(Path(path)), images)
            }
            uses = [use for use in uses if use in concerned]
        ignore = self.inputs.ignore
        binaries = [name for name in self.repository.binaries if not ignore.path(name)]
        set_aside = [ignore.path(name) for name in self.repository.binaries]
        if not self._blind_spot and any(
            not each.blocked_by for each in removals if each.status is not Status.NOT_CHOSEN
        ):
            set_aside += [ignore.external(each.path, "file") for each in self._deployers]  # they would have mattered
        return RemovalPlan(removals, uses, self._blind_spot, binaries, bool(self.pairs), list(filter(None, set_aside)))

    def refuse_unknown_images(self) -> None:
        """A misspelt name would match no use, and so look free."""
        seen = self.usage.short_names - {""}
        for _, image in self.pairs:
            if short_name(image) not in seen | self.repository.mentioned and not self.assume_unused:
                closest = ", ".join(get_close_matches(short_name(image), seen, cutoff=0))
                hint = f" (the closest: {closest})" if closest else ""
                raise UserError(
                    f"no manifest or pod that was seen has the image {image}; spell it as they do{hint}, "
                    "add the folder of its manifests to the paths, or vouch for it with --assume-unused"
                )

    def _decide(self, dockerfile: Dockerfile) -> Removal:
        name = dockerfile.file.name
        named = self._known_images(name)
        if self.pairs and not self._builds.named_images(name):
            return Removal(dockerfile, Status.NOT_CHOSEN)
        if blockers := self._blockers(dockerfile.file, named):
            cause = self._why_in_use(name, named, blockers)
            alike = self._builds.short_names_of(name, self.usage.images)
            may_guess = alike and not self._builds.named_images(name) and not self._builds.declared_images(name)
            free_as = sorted(alike) if may_guess and not self._blockers(dockerfile.file, alike) else []
            return Removal(dockerfile, Status.IN_USE, cause, blockers, free_as=free_as)
        if self._blind_spot:
            return Removal(dockerfile, Status.UNKNOWN, self._blind_spot)
        deployers = (each for each in self._deployers if each.may_deploy(self._builds.names_of(name)))
        if deployer := next((each for each in deployers if not self.inputs.ignore.external(each.path, "file")), None):
            cause = f"{deployer.what} may deploy its image, and was not read"
            return Removal(dockerfile, Status.UNKNOWN, cause, deployer=deployer)
        evidence = _evidence_for(name, self._builds, self.usage)
        if not evidence and not self.assume_unused:
            cause = "podwright found no manifest for its image, so it cannot tell whether a probe needs the tool"
            return Removal(dockerfile, Status.UNKNOWN, cause, lacks_evidence=True)
        if obstacle := dockerfile.obstacle:
            cause = f"{obstacle.subject}: {obstacle.cause}"
            return Removal(dockerfile, Status.BY_HAND, cause, evidence=evidence, step=obstacle.next_step)
        for target, file in self._builds.targets_of(name).items():
            if target in dockerfile.dropped_stages:
                cause = f"the edit would delete the stage {target}, which {file} builds"
                step = NextStep(f"if that build is only for the tool, take it out of {file} and run this again")
                return Removal(dockerfile, Status.BY_HAND, cause, evidence=evidence, step=step)
        return Removal(dockerfile, Status.REMOVABLE, evidence=evidence)

    def _known_images(self, dockerfile: str) -> set[str]:
        return self._builds.known_images(dockerfile, self.usage.short_names)

    def _why_in_use(self, dockerfile: str, images: set[str], blockers: list[Use]) -> str:
        count = len({use.place for use in blockers})
        places = f"{count} places below still run" if count > 1 else "1 place below still runs"
        cause = f"{places} grpc_health_probe, and may use this image"
        if not self._builds.named_images(dockerfile) or any(
            could_be_same(use.image, image) for use in blockers for image in images
        ):
            return cause
        if built_on := self.repository.built_on(dockerfile, images):
            return f"{cause}, since {os.path.relpath(built_on[0])} may build on it"
        choices = stages_of(self.repository.dockerfiles.get(os.path.realpath(dockerfile), "")).choices
        by_argument = f" or with another {', '.join(sorted(choices))}" if choices else ""
        return (
            f"{cause} through a shared pod, or be built from another of this file's stages{by_argument}; "
            f"if not, add a `{COMMENT}` comment there"
        )

    def _blockers(self, file: InputFile, images: set[str]) -> list[Use]:
        """A use holds a Dockerfile back unless its image is known to be another one."""
        product = self._product_of(file, images)
        return [
            use
            for use in self._uses
            if (use.file not in self._self_sufficient or os.path.realpath(use.file) == product.dockerfile)
            and not all(
                self._is_another_image(image, product)
                for image in {use.image, *self.usage.suppliers.get(use.image, ())}
            )
        ]

    def _product_of(self, file: InputFile, images: set[str]) -> _Product:
        path, stages = os.path.realpath(file.name), stages_of("")
        with suppress(FileError):  # the sources report it
            stages = stages_of(file.text)
        is_declared = bool(images) and images == self._known_images(path) and not self._builds.named_images(path)
        may_be_any = not images or bool(self.repository.built_on(path, images))
        return _Product(path, stages, images, is_declared, may_be_any)

    def _is_another_image(self, image: str, product: _Product) -> bool:
        # A likeness of names counts only where the build files have shown what this Dockerfile builds.
        builders = self._builds.builders(image) if product.is_declared else self._builds.declared_builders(image)
        if self._brings_its_own(image, product.dockerfile, builders):
            return True
        if product.may_be_any or any(could_be_same(image, each) for each in product.images):
            return False
        if self._builds.may_be_a_target(image, product.dockerfile, product.stages):
            return False
        # The user names all of a Dockerfile's images, but the build files that were found may not.
        return not product.is_declared or (not builders and self._is_someone_elses(image))

    def _brings_its_own(self, image: str, dockerfile: str, builders: set[str]) -> bool:
        """Whether only other Dockerfiles build the image, each of which gets the tool by itself."""
        others = set(map(os.path.realpath, self._self_sufficient)) - {dockerfile}
        return bool(builders) and builders <= others and dockerfile not in self._builds.builders(image)

    def _is_someone_elses(self, image: str) -> bool:
        """By its registry and account, which none of the repository's own images has."""
        return _publisher_of(image) not in {"", *self._own_publishers}

    @cached_property
    def _own_publishers(self) -> set[str]:
        return {_publisher_of(each) for each in self.usage.images if self._builds.builders(each)}

    @cached_property
    def _dockerfiles(self) -> list[Dockerfile]:
        return [each for each in self.inputs.contents if isinstance(each, Dockerfile) and each.installs]

    @cached_property
    def _builds(self) -> Builds:
        return Builds(self.pairs, self.repository.declared, [*self.repository.dockerfiles, *self._installing])

    @cached_property
    def _self_sufficient(self) -> set[str]:
        """A Dockerfile that brings its own copy answers for its own HEALTHCHECK or command."""
        return {each.file.name for each in self._dockerfiles if not _takes_tool_from_our_image(each)}

    @cached_property
    def _uses(self) -> list[Use]:
        uses = filter(None, (self._unread(use) if use.script else use for use in self.usage.uses))
        return sorted(uses, key=lambda use: (use.object, use.file, use.line, use.kind is UseKind.MENTION, use.image))

    def _unread(self, use: Use) -> Use | None:
        """A script counts only in an image that is likely to hold the tool, and only if we have not read all of it."""
        name, builders = short_name(use.image), self._builds.builders(use.image)
        likely = not name or name in self._probed or not builders.isdisjoint(self._installing)
        if not self._installing or not likely:
            return None
        files = [InputFile(Path(path)) for path in builders or self._installing]
        if not (unread := unread_part(use.script, self.repository.files, files)):
            return None
        through = "" if unread == use.script else f" and so {unread}"
        return use._replace(what=f"{use.what}{through}, which was not seen and might run the tool", script=unread)

    @cached_property
    def _installing(self) -> set[str]:
        return {os.path.realpath(each.file.name) for each in self._dockerfiles}

    @cached_property
    def _deployers(self) -> list[Deployer]:
        return unread_deployers(self.inputs, self.repository.files)

    @cached_property
    def _probed(self) -> set[str]:
        return set(map(short_name, self.usage.with_grpc_probes))

    @property
    def _blind_spot(self) -> str:
        if self.inputs.errors:
            return "some files could not be read, and may hold a use"
        if self.inputs.unsearched:
            return "some folders or charts could not be searched, and may hold a use"
        return ""


def _publisher_of(image: str) -> str:
    return repository_of(image).rpartition("/")[0]


def _takes_tool_from_our_image(dockerfile: Dockerfile, image: str = "") -> bool:
    """Whether it copies from an image other than the tool's own, rather than downloading or building."""
    return any(could_be_same(base, image) for base in dockerfile.copies_tool_from)


def _evidence_for(dockerfile: str, builds: Builds, usage: Usage) -> str:
    """A sign that the manifests of its own image were seen. Without one, finding no use proves nothing."""
    if not builds.named_images(dockerfile) <= usage.short_names:
        return ""
    if own := builds.images_of(dockerfile, usage.images):
        return f"a workload with the image {own[0]}"
    for image in sorted(usage.with_grpc_probes):
        if os.path.realpath(dockerfile) in builds.possible_builders(image):
            return f"a native gRPC probe in {image}"
    return ""
