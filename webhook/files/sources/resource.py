"""A Kubernetes object that a source collected, where it came from, and a change that is wanted in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.documents.elements import Document
from webhook.files.sources.files import InputFile
from webhook.kube.objects import FieldPath, Object, dig
from webhook.kube.types import GrpcAction, Pod
from webhook.probes.rules.verdict import Verdict


class Location(NamedTuple):
    file: str
    line: int


class Renaming(NamedTuple):
    """An image gets another name or tag on its way to the cluster."""

    file: str
    old: str
    new: str
    suffix: str = ""  # the new tag or digest, with its : or @

    def applied_to(self, image: str) -> str:
        return self.new + (self.suffix or re.sub("^[^:@]*", "", image.rpartition("/")[2]))


@dataclass(frozen=True, eq=False)
class Origin:
    """Where an object was read. A source whose objects are written somewhere else overrides these answers."""

    file: InputFile
    document: Document
    path: FieldPath  # within the document, for the items of a List

    def locate(self, path: FieldPath = ()) -> Location:
        return Location(self.file.name, self.document.root.follow(self.path + path).line)

    def link(self, path: FieldPath) -> Location:
        """A location that another program can open."""
        return self.locate(path)

    def place(self, path: FieldPath) -> str:
        """Where to send a person."""
        file, line = self.locate(path)
        return f"{file}:{line}"

    def cite(self, message: str) -> str:
        """A finding's message, with whatever its location does not tell."""
        return message

    def advice(self, change: "Change") -> str:
        """One line on what to write by hand, if editing the text that was read would not last."""
        return ""

    def instructions(self, change: "Change") -> list[str]:
        """The advice in full: a sentence, then the lines to write."""
        return []


@dataclass(slots=True, eq=False)
class Resource:
    data: Object
    origin: Origin
    templates: list[tuple[FieldPath, Pod]] = field(default_factory=list)
    imposed_namespace: str = ""  # by another file, such as a kustomization
    loose: set[FieldPath] = field(default_factory=set)  # templates that are made up around the containers there

    def path_of(self, template: FieldPath, path: FieldPath) -> FieldPath:
        """Where a field of one of its templates is written."""
        if template not in self.loose:
            return template + path
        if path[:2] != ("spec", "containers"):
            return template
        return template + (path[2:] if isinstance(dig(self.data, *template), list) else path[3:])

    @property
    def name(self) -> str:
        return str(dig(self.data, "metadata", "name") or dig(self.data, "metadata", "generateName") or "")

    @property
    def is_service(self) -> bool:
        return (self.data["kind"], self.data.get("apiVersion")) == ("Service", "v1")

    @property
    def title(self) -> str:
        return f"{self.data['kind']}/{self.name}"

    @property
    def namespace(self) -> str:
        """Empty if the files leave it open."""
        return self.imposed_namespace or str(dig(self.data, "metadata", "namespace") or "")


@dataclass(slots=True, eq=False)
class Change:
    """Replace a probe's exec handler with a native one."""

    resource: Resource
    path: FieldPath  # of the probe, within the resource
    handler: GrpcAction
    timeout: int | None
    judge: Callable[[Pod], list[Verdict]]  # the rules that asked for it, for a source whose text makes other pods too
