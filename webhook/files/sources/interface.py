"""What every kind of source does: collect objects from files, and fix the files that they are written in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, TypeVar

from webhook.documents.splice import Splice
from webhook.files.sources.files import InputFile
from webhook.files.sources.listing import Listings
from webhook.files.sources.mentions import Mention
from webhook.files.sources.problems import Gap, obstacle
from webhook.files.sources.resource import Change, Location, Resource
from webhook.reports.problem import Problem

_NOT_EDITABLE = obstacle("not-editable", "podwright does not edit this kind of file", "change it by hand")


@dataclass(eq=False)
class Contents:
    """What is collected and fixed as a whole. A source subclasses it to keep what its `fix` needs."""

    file: InputFile
    resources: list[Resource] = field(default_factory=list)
    skipped: Gap | None = None  # why the file could not be judged
    unrendered: bool = False  # a chart that gave no reason to render it
    archives: list[InputFile] = field(default_factory=list)  # that it uses, even if git ignores them
    absent: list[Gap] = field(default_factory=list)  # its dependencies that are not there
    unsearched: Gap | None = None  # why it could not be searched at all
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
    refused: dict[Change, Problem] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # about the edits
    uses: dict[Location, Mention] = field(default_factory=dict)  # edited probes that keep exec for some values

    def applied_to(self, contents: Contents) -> Contents:
        if not self.uses:
            return contents
        return replace(contents, explained=contents.explained - self.uses.keys(), uses=contents.uses | self.uses)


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
    # By name and bytes. They are slow to read, and `remove-binary` goes through its paths twice.
    dockerfiles: dict[tuple[str, bytes], Contents] = field(default_factory=dict, compare=False)


ContentsT = TypeVar("ContentsT", bound=Contents)


class Source(ABC, Generic[ContentsT]):
    """A kind of file. Set `suffixes`, implement `wants` and `collect`, and list the class in reading.py.

    One instance serves one run. `collect` and `fix` raise FileError to give up on a file, and write nothing.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()  # in lower case, of the files that matter even without naming the tool

    def __init__(self, options: SourceOptions) -> None:
        self.options = options

    @abstractmethod
    def wants(self, file: InputFile) -> bool:
        """By the path alone. In a folder, it is asked only of files that have a source's suffix or name the tool."""

    @abstractmethod
    def collect(self, file: InputFile) -> ContentsT | None:
        """None leaves the file to the next source. A mention that it does not explain counts as a use."""

    def finish(self, collected: Sequence[Contents]) -> list[str]:
        """Once all files are collected, add what this source knows about the objects of others. Gives warnings."""
        return []

    def fix(self, contents: ContentsT, changes: list[Change]) -> Fix:
        """Each change is either refused, or made by edits that are proved to change nothing else."""
        return Fix(refused=dict.fromkeys(changes, _NOT_EDITABLE))
