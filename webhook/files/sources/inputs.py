"""All that the sources collect from the paths of one command."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

from webhook import progress
from webhook.core.rules.scope import misplaced_settings
from webhook.documents.text import FileError
from webhook.files.sources.account import Account, account_for, packed_uses
from webhook.files.sources.files import ARCHIVES, InputFile, Search, every_file
from webhook.files.sources.gaps import fold, subject_of
from webhook.files.sources.interface import Contents, Fix, Source, SourceOptions
from webhook.files.sources.manifests import Manifest, ManifestSource
from webhook.files.sources.mentions import RENDER_FIRST, Mention, mentioned_lines
from webhook.files.sources.reading import SOURCES
from webhook.files.sources.relevance import may_hold_objects
from webhook.files.sources.resource import Change, Location, Renaming, Resource
from webhook.files.sources.set_aside import SetAside
from webhook.files.sources.surroundings import Definitions, FileSurroundings
from webhook.kube.objects import FieldPath, dig
from webhook.kube.types import Namespace
from webhook.probes.rules.verdict import Verdict
from webhook.reports.layout import Line
from webhook.reports.problem import NextStep

_LIBRARY_TEMPLATE = re.compile(r"templates/_[^/]*$")


class Inputs:
    def __init__(self, options: SourceOptions | None = None) -> None:
        options = options or SourceOptions()
        self.options = options
        self.set_aside = SetAside(options.ignore, options.named, external=options.ignore_external)
        self.errors: list[FileError] = []
        self.unsearched: list[str] = []  # notes on what is not there to search, such as a submodule
        self.stdin = b""
        self._sources = [source(options) for source in SOURCES]
        self._source_of: dict[Contents, Source[Any]] = {}
        self._mentioning: list[InputFile] = []
        self._packed: dict[str, list[Mention]] = {}  # by archive
        self._definitions = Definitions(self.resources)
        self.surroundings = FileSurroundings(self._definitions.files, self.resources)
        self._real_folder = cache(os.path.realpath)
        self._seen: set[str | None] = set()

    def collect(self, files: Iterable[InputFile]) -> None:
        """A file that cannot be read is noted, and does not stop the others."""
        for file in progress.counted("Reading files", files):
            try:
                self._collect_file(file)
            except FileError as error:
                self.errors.append(error)
        for source in self._sources:
            source.amend(self.contents)
        for contents in self.contents:
            contents.absent = [each for each in contents.absent if not self._sets_dependency_aside(each.path)]
            for archive in contents.archives:
                if not self._passes_by(archive):
                    self._search_archive(archive)

    def _sets_dependency_aside(self, path: str) -> bool:
        if found := self.set_aside.external or self.set_aside.has_path(path):
            self.set_aside.count("chart", path)
        return found

    def _passes_by(self, file: InputFile) -> bool:
        """Whether the whole file is set aside, in which case it is counted."""
        if not file.path or not self.set_aside.has_path(file.name):
            return False
        if chart := self.set_aside.chart_of(file.name):
            self.set_aside.count("chart", str(chart))
            return True
        lines = []
        with suppress(FileError):
            lines = mentioned_lines(file) if file.mentions_tool else []
        for line in lines:
            self.set_aside.count("mention", *line.location)
        if not lines:
            self.set_aside.count("file", file.name)
        return True

    def sets_aside(self, resource: Resource, path: FieldPath) -> bool:
        """Whether the probe, hook or command at the path is set aside, in which case it is counted."""
        if not self._may_set_lines_aside:
            return False
        command = (*path, "exec", "command") if dig(resource.data, *path, "exec") else path
        words = dig(resource.data, *command)
        parts = [command[:end] for end in range(len(path), len(command) + 1)]
        parts += [(*command, index) for index in range(len(words) if isinstance(words, list) else 0)]
        return any(self._sets_line_aside(resource.origin.locate(part)) for part in reversed(parts))

    @cached_property
    def _may_set_lines_aside(self) -> bool:
        files = [*self._mentioning, *(each.file for each in self.contents if isinstance(each, Manifest))]
        return self.set_aside.may_touch(file.text for file in files)

    def _sets_line_aside(self, location: Location) -> bool:
        if found := self.set_aside.has_line(*location):
            self.set_aside.count("mention", *location)
        return found

    def _search_archive(self, archive: InputFile) -> None:
        identity = os.path.realpath(archive.name)
        if identity not in self._packed:
            try:
                self._packed[identity] = packed_uses(archive)
            except FileError as error:
                self._packed[identity] = []
                self.unsearched.append(f"{archive.name}: not fully searched: {error.cause}")

    def _collect_file(self, file: InputFile) -> None:
        self._definitions.files.append(file)
        if self._passes_by(file):
            return
        if file.name.lower().endswith(ARCHIVES) and not file.named:
            self._search_archive(file)
        sources = [source for source in self._sources if source.wants(file)]
        if not sources and not file.mentions_tool:
            return
        if file.git_ignored and not (isinstance(sources[0], ManifestSource) and may_hold_objects(file)):
            return
        identity = self._real_path(file.path) if file.path else None
        if identity in self._seen:
            return
        self._seen.add(identity)
        if file.path is None:
            self.stdin = file.data
        # Of what git ignores, only manifests count: a build's report may well name the tool.
        # A file that cannot be decoded fails here, and only once.
        if not file.git_ignored and file.mentions_tool and file.text:
            self._mentioning.append(file)
        for source in sources:
            if contents := source.collect(file):
                self._source_of[contents] = source
                if file.git_ignored and contents.resources and file.mentions_tool:
                    self._mentioning.append(file)
                self.unsearched += contents.unsearched
                return

    def _real_path(self, path: Path) -> str:
        if os.path.islink(path):  # noqa: PTH114 - Path raises on a name that is too long
            return os.path.realpath(path)
        return f"{self._real_folder(path.parent)}/{path.name}"

    @property
    def contents(self) -> list[Contents]:
        return list(self._source_of)

    @property
    def skipped(self) -> list[str]:
        return [
            f"{each.file.name}: skipped, since {each.skipped}"
            for each in self.contents
            if each.skipped and not self.set_aside.has_path(each.file.name)
        ]

    @property
    def idle_options(self) -> list[str]:
        return [warning for source in self._sources for warning in source.idle_options()] + self.set_aside.idle_globs()

    @property
    def gaps(self) -> list[NextStep]:
        """The notes on all that was skipped or not searched, folded for a person to read."""
        absent = [each.notice for contents in self.contents for each in contents.absent]
        return list(fold([*self.skipped, *self.unsearched, *absent]))

    @property
    def version_checks(self) -> list[str]:
        """Notes on the lines that block nothing, but would fail without the binary."""
        places = [f"{file}:{line}" for file, line in self._account.version_checks]
        return [f"{', '.join(places)}: only a check of the tool's version; delete it with the binary"] if places else []

    def unexplained(self) -> list[Mention]:
        """The uses that we cannot edit: every mention that is not explained, passed over or set aside."""
        uses = {*self._account.uses, *(use for uses in self._packed.values() for use in uses)}
        unread = tuple(f"{subject_of(note)}/" for each in self.contents for note in each.unsearched)
        return sorted(
            use._replace(remedy=RENDER_FIRST) if use.file.startswith(unread) else use
            for use in uses
            if not self._sets_line_aside(use.location)
        )

    @property
    def unread_mentions(self) -> list[Mention]:
        """Those that may belong to a chart that could not be rendered. A gate cannot pass them."""
        if not any(each.unsearched for each in self.contents):
            return []
        given = [use for name in self.options.values for use in _uses_in_values(name)]
        return given + [
            use for use in self.unexplained() if use.remedy == RENDER_FIRST or _LIBRARY_TEMPLATE.search(use.file)
        ]

    @property
    def passed_over(self) -> list[Location]:
        """The mentions that run nothing."""
        return self._account.passed_over

    @cached_property
    def _account(self) -> Account:
        return account_for(self._mentioning, self.contents, every_file(self.options.named, self.options.listings))

    def resources(self) -> Iterator[Resource]:
        return (resource for contents in self.contents for resource in contents.resources)

    @property
    def found_manifests(self) -> bool:
        return bool(self.set_aside) or any(
            each.resources or each.unrendered or each.unsearched for each in self.contents
        )

    def namespaces(self) -> dict[str, Namespace]:
        return {each.name: cast(Namespace, each.data) for each in self.resources() if each.data["kind"] == "Namespace"}

    def obstacle(self, change: Change, verdict: Verdict) -> str:
        obstacles = (source.obstacle(change, verdict) for source in self._sources)
        return next(filter(None, obstacles), "") or self._definitions.obstacle(change)

    def renamings(self, resource: Resource, image: str) -> list[Renaming]:
        return [each for source in self._sources for each in source.renamings(resource, image)]

    def fix(self, contents: Contents, changes: list[Change]) -> Fix:
        return self._source_of[contents].fix(contents, changes)

    def notes(self) -> list[Line]:
        notes: list[Line] = []
        for resource in self.resources():
            if not resource.templates:
                continue
            for warning in misplaced_settings(resource.data):
                file, line = resource.origin.locate(("metadata", "annotations"))
                notes.append(f"{file}:{line}: warning: {warning}")
        notes += self.idle_options
        # An absent dependency is no news where nothing names the tool and its chart was not rendered.
        if (
            self._mentioning
            or self.skipped
            or self.unsearched
            or any(each.resources and each.absent for each in self.contents)
        ):
            notes += self.gaps
        notes += [warning for each in self.contents for warning in each.warnings]
        notes += [f"error: {error}" for error in self.errors]
        if self.errors or self.set_aside or any(each.resources or each.unsearched for each in self.contents):
            return notes
        if self.found_manifests:
            notes.append("no chart here mentions the tool, so none was rendered; audit -f renders one that is named")
        else:
            notes.append("no Kubernetes manifests found; in folders, they are the .yaml, .yml and .json files")
        return notes


def _uses_in_values(name: str) -> list[Mention]:
    try:
        return account_for([InputFile(Path(name))], [], []).uses
    except FileError:
        return []  # the chart's notice names it


def read_inputs(paths: list[str], options: SourceOptions | None = None) -> Inputs:
    options = replace(options or SourceOptions(), named=tuple(paths))
    inputs = Inputs(options)
    search = Search(options.listings, options.skip_unrelated, inputs.errors, inputs.unsearched, inputs.set_aside)
    inputs.collect(search.files(paths))
    return inputs
