"""A build as steps that can be removed, and what is known at each point of it."""

import posixpath
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from webhook.files.dockerfile.disk import Disk
from webhook.files.dockerfile.instructions import Instruction, Word

VARIABLE = re.compile(r"\$\{[#!]?(\w+)(?:(?::?[-=]([^${}]*))?\}|([^${}]*\}?))|\$(\w+)")
_GO_ENV = re.compile(r"(?:\$\(|`)go env (GOPATH)[)`]")
_LONGEST_VALUE = 4096  # variables that double each other would fill the memory


class Role(Enum):
    INSTALL = auto()  # brings the tool in
    HANDLING = auto()  # checks or tidies up after it
    DEFINITION = auto()  # a variable, working directory or shell option
    INERT = auto()  # leaves nothing behind, and cannot fail
    CONTROL = auto()  # leaves nothing behind, but steers the script
    PREPARATION = auto()  # packages and folders, which alone are no reason to keep a stage
    WORK = auto()  # anything else
    SEQUENCE = auto()  # its parts can go one by one
    BLOCK = auto()  # goes whole or not at all


@dataclass(eq=False, slots=True)
class Step:
    """An instruction, a shell statement, or an operand that can go by itself."""

    instruction: Instruction
    word: Word
    role: Role = Role.WORK
    parts: list["Step"] = field(default_factory=list)
    joint: Word | None = None  # the operator before it
    readers: list["Step"] = field(default_factory=list)  # of this definition
    private: bool = False  # a definition that no other program would read without naming it
    problem: str = ""  # why the tool cannot go while this step stays
    removed: bool = False

    @property
    def start(self) -> int:
        return self.instruction.offsets[self.word.start]

    @property
    def is_the_tools(self) -> bool:
        return self.role in (Role.INSTALL, Role.HANDLING)

    def walk(self) -> Iterator["Step"]:
        yield self
        for step in self.parts:
            yield from step.walk()

    def remove(self) -> None:
        for step in self.walk():
            step.removed = True


@dataclass
class BuildState:
    """The files, variables and working directory at one point of a build."""

    disk: Disk
    variables: ChainMap[str, tuple[str | None, Step]] = field(default_factory=ChainMap)
    cwd: str = "/"
    detour: str | None = None  # the working directory before it moved into the tool's sources
    shell: str = "sh"
    user: str = "root"
    conditional: bool = False  # this code may not run

    def fork(self) -> "BuildState":
        """For a shell, whose variables end with it and whose files do not."""
        return replace(self, variables=self.variables.new_child())

    def define(self, step: Step, name: str, value: str | None) -> None:
        self.read(step, f"${name}")  # the earlier value may still hold, if this is one branch of several
        self.variables[name] = value, step

    def read(self, step: Step, text: str) -> None:
        text = _GO_ENV.sub(r"${\1}", text)
        for name in re.findall(r"\w+", text) if "$((" in text else re.findall(r"\$\{?[#!]?(\w+)", text):
            if name in self.variables:
                self.variables[name][1].readers.append(step)

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[4]
            known = self.variables[name][0] if name in self.variables else None
            if known is not None and found[3] is None:
                return known or found[2] or ""
            return found[2] or {"GOPATH": "/go", "HOME": "/root", "PWD": self.cwd}.get(name, f"${{{name}}}")

        text = _GO_ENV.sub(r"${\1}", text)
        return re.sub(r"""["']""", "", VARIABLE.sub(lambda found: value(found)[:_LONGEST_VALUE], text))

    def path(self, value: str) -> str:
        return "/" + posixpath.normpath(posixpath.join(self.cwd, re.sub(r"^~", "/root", value))).lstrip("/")

    def enter(self, step: Step, value: str) -> None:
        """cd or WORKDIR. A detour into the tool's sources goes with them."""
        path = self.path(value)
        if self.disk.is_own(path):
            step.role, self.detour = Role.HANDLING, self.detour or self.cwd
        elif self.detour:
            if value == "-" or path == self.detour:
                step.role, path = Role.HANDLING, self.detour
            elif not value.startswith("/"):
                step.problem = "it changes directory relative to the tool's sources"
            self.detour = None
        self.cwd = path[:_LONGEST_VALUE]


@dataclass(eq=False)
class Stage:
    name: str
    steps: list[Step]  # FROM comes first
    state: BuildState
    parent: "Stage | None" = None
    referrers: list[Step] = field(default_factory=list)
    commands: dict[str, Step] = field(default_factory=dict)  # its HEALTHCHECK, CMD and ENTRYPOINT, also if inherited


@dataclass
class Build:
    instructions: list[Step] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # from outside the file
    tool_origins: list[str] = field(default_factory=list)  # those that a COPY takes the tool from, except its own
    indexes: list[tuple[Step, Word, int]] = field(default_factory=list)  # stages that are named by number
    shells: dict[Step, str] = field(default_factory=dict)  # of each RUN

    def walk(self) -> Iterator[Step]:
        return (each for step in self.instructions for each in step.walk())
