"""What every kind of source does: collect objects from files, and fix the files that they are written in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from webhook.documents.splice import Splice
from webhook.files.sources.files import InputFile
from webhook.files.sources.listing import Listings
from webhook.files.sources.mentions import Mention
from webhook.files.sources.resource import Change, Location, Renaming, Resource
from webhook.probes.rules.verdict import Verdict
from webhook.reports.problem import NextStep


class AbsentDependency(NamedTuple):
    chart: str
    name: str

    @property
    def path(self) -> str:
        """Where Helm would put it."""
        return f"{self.chart}/charts/{self.name}"

    @property
    def notice(self) -> str:
        return (
            f"{self.chart}: not fully searched, since its dependency {self.name} is absent; run `helm dependency build`"
        )


@dataclass(eq=False)
class Contents:
    """What is collected and fixed as a whole. A source subclasses it to keep what its `fix` needs."""

    file: InputFile
    resources: list[Resource] = field(default_factory=list)
    skipped: str = ""  # why the file could not be judged, as a note for the user
    unrendered: bool = False  # a chart that gave no reason to render it
    archives: list[InputFile] = field(default_factory=list)  # that it uses, even if git ignores them
    absent: list[AbsentDependency] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)  # notes on why it could not be searched at all
    warnings: list[str] = field(default_factory=list)  # about the edits that `fix` made
    removal_warnings: list[str] = field(default_factory=list)  # for whoever takes the binary out of an image
    # The lines that mention the tool, in any file. One that is in none of these is judged by its file's language.
    explained: set[Location] = field(default_factory=set)  # accounted for, such as a probe that is judged
    uses: dict[Location, Mention] = field(default_factory=dict)  # not explained, but the source can say what it is
    comments: set[Location] = field(default_factory=set)  # and names, which run nothing either


@dataclass(frozen=True)
class FileEdit:
    file: InputFile
    text: str  # afterwards
    splices: frozenset[Splice] = frozenset()  # that made it, if known; they spare the diff a search

    @property
    def data(self) -> bytes:
        return self.file.encoding.encode(self.text)


@dataclass
class Fix:
    edits: list[FileEdit] = field(default_factory=list)  # to any files, not only the one that was collected
    refused: dict[Change, NextStep] = field(default_factory=dict)  # with the reason


@dataclass(frozen=True)
class SourceOptions:
    """What the command line says about how to read the files."""

    values: tuple[str, ...] = ()  # Helm's values files
    settings: tuple[str, ...] = ()  # Helm's --set
    named: tuple[str, ...] = ()  # the paths on the command line
    whole: tuple[str, ...] = ()  # paths of charts to render even if they never mention the tool
    scripts: bool = False  # render every chart with an exec handler, whose script might run the tool
    only_probes: bool = False  # in a folder, parse only the manifests that bear on the tool's probes
    skip_unrelated: bool = False  # treat named files as if they were found in a folder
    ignore: tuple[str, ...] = ()  # globs of the paths to set aside
    ignore_external: bool = False  # set aside all that is absent, remote or packed
    listings: Listings = field(default_factory=Listings, compare=False)  # shared by all who search a folder


ContentsT = TypeVar("ContentsT", bound=Contents)


class Source(ABC, Generic[ContentsT]):
    """One instance serves one run. `collect` and `fix` raise FileError to give up on a file, and write nothing."""

    def __init__(self, options: SourceOptions) -> None:
        self.options = options

    @abstractmethod
    def wants(self, file: InputFile) -> bool:
        """Judged by the path alone. In a folder, it is asked of YAML and JSON, and of what mentions the tool."""

    @abstractmethod
    def collect(self, file: InputFile) -> ContentsT | None:
        """None leaves the file to the next source that wants it."""

    @abstractmethod
    def fix(self, contents: ContentsT, changes: list[Change]) -> Fix:
        """Each change is either refused, or made by edits that are proved to change nothing else."""

    def amend(self, collected: Sequence[Contents]) -> None:
        """Add what this source knows about the objects of any source, once all are collected."""

    def idle_options(self) -> list[str]:
        """Warnings on the options for this source that met no file to apply to, once all are collected."""
        return []

    def obstacle(self, change: Change, verdict: Verdict) -> str:
        """Why this source forbids a change to an object of any source, if it does."""
        return ""

    def renamings(self, resource: Resource, image: str) -> list[Renaming]:
        """What this source does to an image of an object of any source."""
        return []
