"""What the paths of one command hold. Asking changes nothing, so the questions may come in any order."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from webhook.core.rules.scope import misplaced_settings
from webhook.documents.text import FileError
from webhook.files.kustomize.overlays import Overlays
from webhook.files.sources.account import Account, account_for
from webhook.files.sources.files import InputFile, every_file
from webhook.files.sources.interface import Contents, Fix, Source, SourceOptions
from webhook.files.sources.manifests import Manifest
from webhook.files.sources.mentions import Mention, MentionKind
from webhook.files.sources.problems import Gap, gap_lines
from webhook.files.sources.resource import Resource
from webhook.files.sources.set_aside import IgnoreRules, SetAside, unused_globs
from webhook.files.sources.surroundings import FileSurroundings
from webhook.kube.objects import FieldPath, dig
from webhook.kube.types import Namespace
from webhook.reports.layout import Line

_LIBRARY_TEMPLATE = re.compile(r"templates/_[^/]*$")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    options: SourceOptions
    ignore: IgnoreRules
    contents: list[Contents]
    source_of: dict[Contents, Source[Any]]
    mentioning: list[InputFile]  # the files that name the tool
    packed_uses: list[Mention]
    surroundings: FileSurroundings
    overlays: Overlays
    stdin: bytes
    unsearched: list[Gap]
    source_warnings: list[str]
    errors: list[FileError]
    set_aside: list[SetAside]
    fixes: dict[Contents, Fix] = field(default_factory=dict)  # the answers hold for the files as these leave them

    def adding(self, set_aside: Iterable[SetAside] = (), errors: Iterable[FileError] = ()) -> "Inputs":
        """A copy, with what a command met after the reading."""
        return replace(self, set_aside=[*self.set_aside, *set_aside], errors=[*self.errors, *errors])

    def resources(self) -> Iterator[Resource]:
        return (resource for contents in self.contents for resource in contents.resources)

    def namespaces(self) -> dict[str, Namespace]:
        return {each.name: cast(Namespace, each.data) for each in self.resources() if each.data["kind"] == "Namespace"}

    @property
    def found_manifests(self) -> bool:
        return bool(self.set_aside) or any(
            each.resources or each.unrendered or each.unsearched for each in self.contents
        )

    @property
    def unread_charts(self) -> list[Gap]:
        return [each.unsearched for each in self.contents if each.unsearched]

    @property
    def skipped(self) -> list[Gap]:
        return [each.skipped for each in self.contents if each.skipped and not self.ignore.path(each.file.name)]

    @property
    def gaps(self) -> list[Gap]:
        return [*self.skipped, *self.unsearched, *(gap for each in self.contents for gap in each.absent)]

    @property
    def idle_options(self) -> list[str]:
        return self.source_warnings + unused_globs(self.options.ignore, self.set_aside)

    def set_aside_at(self, resource: Resource, path: FieldPath) -> SetAside | None:
        """The line by which the probe, hook or command at the path is set aside, if it is."""
        if not self._may_set_lines_aside:
            return None
        command = (*path, "exec", "command") if dig(resource.data, *path, "exec") else path
        words = dig(resource.data, *command)
        parts = [command[:end] for end in range(len(path), len(command) + 1)]
        parts += [(*command, index) for index in range(len(words) if isinstance(words, list) else 0)]
        lines = (self.ignore.line(*resource.origin.locate(part)) for part in reversed(parts))
        return next(filter(None, lines), None)

    @cached_property
    def _may_set_lines_aside(self) -> bool:
        files = [*self.mentioning, *(each.file for each in self.contents if isinstance(each, Manifest))]
        return self.ignore.may_touch(file.text for file in files)

    def account(self) -> Account:
        """Of every mention that is not a judged probe or an install. It may read all files again, so ask once."""
        collected = [self.fixes[each].applied_to(each) if each in self.fixes else each for each in self.contents]
        found = account_for(self.mentioning, collected, every_file(self.options.named, self.options.listings))
        charts = tuple(f"{gap.path}/" for gap in self.unread_charts)
        uses, set_aside, unread = [], [], []
        for use in sorted({*found.uses, *self.packed_uses}):
            if line := self.ignore.line(*use.location):
                set_aside.append(line)
            elif use.file.startswith(charts):
                uses.append(use._replace(kind=MentionKind.IN_UNREAD_CHART, remedy=""))
            else:
                uses.append(use)
        if charts:
            unread = [use for name in self.options.values for use in _uses_in_values(name)]
            unread += [use for use in uses if use.file.startswith(charts) or _LIBRARY_TEMPLATE.search(use.file)]
        return replace(found, uses=uses, set_aside=set_aside, unread=unread)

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
            self.mentioning
            or self.skipped
            or self.unsearched
            or any(each.resources and each.absent for each in self.contents)
        ):
            notes += gap_lines(self.gaps)
        notes += [warning for fix in self.fixes.values() for warning in fix.warnings]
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
        return []  # the chart's gap names it
