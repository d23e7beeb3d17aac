"""A build as steps that can be removed, and what is known at each point of it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase

from webhook.documents.splice import Span
from webhook.sources.dockerfile.instructions import Instruction, Word
from webhook.sources.dockerfile.names import is_system_folder, is_tool_file, is_within

VARIABLE = re.compile(r"\$\{[#!]?(\w+)(?::?[-=]([^${}]*)\}|[^${}]*\})?|\$(\w+)")
_LONGEST_VALUE = 4096  # variables that double each other would fill the memory


class Role(Enum):
    INSTALL = auto()  # brings the tool in
    HANDLING = auto()  # checks, moves or tidies up after it
    USE = auto()
    DEFINITION = auto()  # a variable, working directory or shell option
    INERT = auto()  # leaves nothing behind
    PREPARATION = auto()  # packages and folders, which alone are no reason to keep a stage
    WORK = auto()
    GROUP = auto()


@dataclass(eq=False)
class Step:
    """An instruction, a shell statement, or an operand that can go by itself."""

    instruction: Instruction
    word: Word
    role: Role = Role.WORK
    bodies: list[list["Step"]] = field(default_factory=list)
    joint: Word | None = None
    readers: list["Step"] = field(default_factory=list)  # name this definition
    bystanders: list["Step"] = field(default_factory=list)  # may depend on it without naming it
    pinned: bool = False  # a definition that the running image may need
    builds: bool = False  # writes files that it does not name
    problem: str = ""  # why the tool cannot go while this step stays
    removed: bool = False

    @property
    def span(self) -> Span:
        return Span(*self.instruction.in_file(self.word))

    def walk(self) -> Iterator["Step"]:
        yield self
        for body in self.bodies:
            for step in body:
                yield from step.walk()

    def remove(self) -> None:
        for step in self.walk():
            step.removed = True

    def part(self, word: Word, role: Role = Role.WORK) -> "Step":
        return Step(self.instruction, word, role)


@dataclass(frozen=True)
class Variable:
    value: str | None
    definitions: tuple[Step, ...]  # several, after branches


@dataclass
class Files:
    """What one stage's file system is known to hold."""

    tools: dict[str, Step] = field(default_factory=dict)  # by path, with the step that put it there
    scratch: set[str] = field(default_factory=set)  # checksums and clones that serve only the tool
    folders: list[tuple[str, Step]] = field(default_factory=list)  # that the Dockerfile makes
    named: list[tuple[str, Step]] = field(default_factory=list)  # the paths that other work names

    def copy(self) -> "Files":
        return Files(dict(self.tools), set(self.scratch), list(self.folders), list(self.named))

    def is_tool(self, path: str) -> bool:
        return path in self.tools or (is_tool_file(path) and not self.is_folder(path))

    def is_scratch(self, path: str) -> bool:
        return any(is_within(path, each) for each in self.scratch)

    def is_folder(self, path: str) -> bool:
        made = any(is_within(folder, path) for folder, _ in self.folders)
        return made or is_system_folder(path) or path.endswith("/bin")

    def swept(self, pattern: str) -> list[str]:
        """The copies of the tool that a folder or wildcard takes, relative to where they land."""
        found = []
        for path in self.tools:
            if fnmatchcase(path, pattern) and path.count("/") == pattern.count("/"):
                found.append(posixpath.basename(path))
            elif is_within(path, pattern):
                found.append(posixpath.relpath(path, pattern))
        return found


@dataclass
class Scope:
    variables: dict[str, Variable] = field(default_factory=dict)
    ambient: list[Step] = field(default_factory=list)  # definitions that any program inherits
    cwd: str = "/"
    detour: str | None = None  # the working directory before it moved into the tool's sources
    files: Files = field(default_factory=Files)

    def fork(self) -> "Scope":
        """For a shell, whose variables end with it and whose files do not."""
        return Scope(dict(self.variables), list(self.ambient), self.cwd, self.detour, self.files)

    def read(self, step: Step, text: str) -> None:
        for found in VARIABLE.finditer(text):
            if variable := self.variables.get(found[1] or found[3]):
                for definition in variable.definitions:
                    definition.readers.append(step)

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[3]
            variable = self.variables.get(name)
            if variable and variable.value is not None:
                return variable.value
            return found[2] or {"GOPATH": "/go", "HOME": "/root", "PWD": self.cwd}.get(name, f"${{{name}}}")

        return re.sub(r"""["']""", "", VARIABLE.sub(value, text))[:_LONGEST_VALUE]

    def path(self, value: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, re.sub(r"^~", "/root", value)))


@dataclass(eq=False)
class Stage:
    name: str
    steps: list[Step]  # FROM comes first
    scope: Scope
    parent: "Stage | None" = None
    referrers: list[Step] = field(default_factory=list)

    def walk(self) -> Iterator[Step]:
        return (each for step in self.steps for each in step.walk())

    def lineage(self) -> list["Stage"]:
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass(frozen=True)
class Sweep:
    """An operand that covers the tool without naming it."""

    step: Step
    pattern: str
    stage: Stage  # whose files it takes


@dataclass
class Build:
    preamble: list[Step] = field(default_factory=list)  # the ARGs before the first FROM
    stages: list[Stage] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # from outside the file
    indexes: list[tuple[Step, Word, int]] = field(default_factory=list)  # stages that are named by number

    @property
    def instructions(self) -> list[Step]:
        return [*self.preamble, *(step for stage in self.stages for step in stage.steps)]

    def walk(self) -> Iterator[Step]:
        return (each for step in self.instructions for each in step.walk())
