"""Reading the paths of one command: finding their files, and handing each to the source for its kind."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from webhook import progress
from webhook.documents.text import FileError
from webhook.files.dockerfile.source import DockerfileSource
from webhook.files.helm.piped import HelmOutputSource
from webhook.files.helm.source import ChartSource
from webhook.files.kustomize.kustomization import KustomizeSource
from webhook.files.kustomize.overlays import Overlays
from webhook.files.sources.account import packed_uses
from webhook.files.sources.files import ARCHIVES, STDIN, InputFile, may_matter
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import Contents, Source, SourceOptions
from webhook.files.sources.manifests import ManifestSource
from webhook.files.sources.mentions import Mention, mentioned_lines
from webhook.files.sources.problems import Gap
from webhook.files.sources.relevance import may_hold_objects
from webhook.files.sources.set_aside import IgnoreRules, SetAside
from webhook.files.sources.surroundings import FileSurroundings

# A file goes to the first that takes it.
SOURCES: tuple[type[Source[Any]], ...] = (
    DockerfileSource,
    ChartSource,
    HelmOutputSource,
    KustomizeSource,
    ManifestSource,
)


def read_inputs(paths: list[str], options: SourceOptions | None = None) -> Inputs:
    """A file that cannot be read is among the errors, and does not stop the others."""
    return _Reader(replace(options or SourceOptions(), named=tuple(paths))).read()


class _Reader:
    def __init__(self, options: SourceOptions) -> None:
        self._options = options
        self._ignore = IgnoreRules(options.ignore, options.named, external=options.ignore_external)
        self._sources = [source(options) for source in SOURCES]
        self._source_of: dict[Contents, Source[Any]] = {}
        self._mentioning: list[InputFile] = []
        self._packed: dict[str, list[Mention]] = {}  # by archive
        self._errors: list[FileError] = []
        self._unsearched: list[Gap] = []
        self._set_aside: list[SetAside] = []
        self._real_folder = cache(os.path.realpath)
        self._seen: set[str | None] = set()
        self._stdin = b""

    def read(self) -> Inputs:
        files = []
        found = self._files()  # held by name, or a MemoryError would close it while there is no memory for that
        for file in progress.counted("Reading files", found):
            files.append(file)
            try:
                self._collect(file)
            except FileError as error:
                self._errors.append(error)
        collected = list(self._source_of)
        warnings = [warning for source in self._sources for warning in source.finish(collected)]
        for contents in collected:
            contents.absent = [
                gap for gap in contents.absent if not self._note(self._ignore.external(gap.path, "chart"))
            ]
            for archive in contents.archives:
                if not self._sets_file_aside(archive):
                    self._search_archive(archive)
        return Inputs(
            options=self._options,
            ignore=self._ignore,
            contents=collected,
            source_of=self._source_of,
            mentioning=self._mentioning,
            packed_uses=[use for uses in self._packed.values() for use in uses],
            surroundings=FileSurroundings(files, [each for contents in collected for each in contents.resources]),
            overlays=Overlays(self._options.listings),
            stdin=self._stdin,
            unsearched=self._unsearched,
            source_warnings=warnings,
            errors=self._errors,
            set_aside=self._set_aside,
        )

    def _files(self) -> Iterator[InputFile]:
        for path in self._options.named:
            if path == STDIN:
                yield InputFile(None)
            elif os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
                yield from self._files_below(Path(path))
            else:
                yield InputFile(Path(path), named=not (self._options.skip_unrelated and os.path.isfile(path)))  # noqa: PTH113

    def _files_below(self, folder: Path) -> Iterator[InputFile]:
        listing = self._options.listings.of(folder)
        self._errors += [each for each in listing.errors if not self._note(self._ignore.path(each.file, "folder"))]
        for name, gap in listing.left_out.items():
            path = str(folder / name)
            if not self._note(self._ignore.absent_folder(path, "submodule" if gap.code == "submodule" else "folder")):
                self._unsearched.append(replace(gap, subject=path))
        suffixes = ARCHIVES + tuple(suffix for source in self._sources for suffix in source.suffixes)
        for name in listing.files:
            if may_matter(f"{folder}/{name}", suffixes):
                yield InputFile(folder / name, named=False)
        yield from (InputFile(folder / name, named=False, git_ignored=True) for name in listing.ignored)

    def _collect(self, file: InputFile) -> None:
        if self._sets_file_aside(file):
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
            self._stdin = file.data
        # Of what git ignores, only manifests count: a build's report may well name the tool.
        # A file that cannot be decoded fails here, and only once.
        if not file.git_ignored and file.mentions_tool and file.text:
            self._mentioning.append(file)
        for source in sources:
            if contents := source.collect(file):
                self._source_of[contents] = source
                if file.git_ignored and contents.resources and file.mentions_tool:
                    self._mentioning.append(file)
                if contents.unsearched:
                    self._unsearched.append(contents.unsearched)
                return

    def _note(self, set_aside: SetAside | None) -> bool:
        if set_aside:
            self._set_aside.append(set_aside)
        return bool(set_aside)

    def _sets_file_aside(self, file: InputFile) -> bool:
        """It counts as its chart, or else as its mentions, or else as a file."""
        if not file.path or not (whole := self._ignore.path(file.name)):
            return False
        if chart := self._ignore.chart_of(file.name):
            return self._note(whole._replace(kind="chart", path=str(chart)))
        lines = []
        with suppress(FileError):
            lines = mentioned_lines(file) if file.mentions_tool else []
        self._set_aside += [whole._replace(kind="mention", line=each.location.line) for each in lines] or [whole]
        return True

    def _search_archive(self, archive: InputFile) -> None:
        identity = os.path.realpath(archive.name)
        if identity not in self._packed:
            try:
                self._packed[identity] = packed_uses(archive)
            except FileError as error:
                self._packed[identity] = []
                cause = f"not fully searched: {error.cause}"
                self._unsearched.append(Gap(code="unread-archive", subject=archive.name, cause=cause))

    def _real_path(self, path: Path) -> str:
        if os.path.islink(path):  # noqa: PTH114 - Path raises on a name that is too long
            return os.path.realpath(path)
        return f"{self._real_folder(path.parent)}/{path.name}"
