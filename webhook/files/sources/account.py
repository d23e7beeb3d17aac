"""Sorting every mention that no source has explained: either it may run the tool, or it runs nothing."""

import gzip
import io
import os
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from webhook.documents.text import LARGEST_FILE, FileError
from webhook.files.dockerfile.source import Dockerfile
from webhook.files.sources.files import ARCHIVES, InputFile
from webhook.files.sources.harmless import (
    checks_version,
    in_charts,
    is_only_a_record,
    names_a_container,
    names_a_stage,
    reached_from,
)
from webhook.files.sources.interface import Contents
from webhook.files.sources.languages import describe, is_named_like_a_dockerfile, only_read_by_people
from webhook.files.sources.mentions import Mention, MentionedLine, MentionKind, mentioned_lines, remedy_in_code
from webhook.files.sources.resource import Location
from webhook.files.sources.set_aside import SetAside

_DELETE_CHECK = "a build or a container may run this version check, and would fail without the tool, so delete it"


@dataclass
class Account:
    uses: list[Mention] = field(default_factory=list)  # that we cannot edit
    unread: list[Mention] = field(default_factory=list)  # they may belong to a chart that could not be rendered
    set_aside: list[SetAside] = field(default_factory=list)
    passed_over: list[Location] = field(default_factory=list)  # they run nothing
    version_checks: list[Location] = field(default_factory=list)  # among those

    def version_check_lines(self) -> list[str]:
        """They block nothing, but would fail without the binary."""
        places = ", ".join(f"{file}:{line}" for file, line in self.version_checks)
        return [f"{places}: only a check of the tool's version; delete it with the binary"] if places else []


def account_for(files: list[InputFile], collected: list[Contents], every_file: Iterable[InputFile]) -> Account:
    """`files` are those that mention the tool."""
    real_path = cache(os.path.realpath)

    def real(location: Location) -> Location:
        """A source may reach a file by another path than the search did."""
        return Location(real_path(location.file), location.line)

    explained = {real(location) for contents in collected for location in contents.explained}
    comments = {real(location) for contents in collected for location in contents.comments}
    described = {real(location): use for contents in collected for location, use in contents.uses.items()}
    account = Account()

    installing = {each.file for each in collected if isinstance(each, Dockerfile) and each.installs}

    @cache
    def run_in_containers() -> set[str]:
        """There, even a version check could stop the build or the server once the binary is gone."""
        everything = [*files, *every_file]
        callers = [each.file for each in collected if each.resources or each.file in files]
        callers = [file for file in callers if file in installing or "containers" in file.text]
        callers += [each for each in everything if is_named_like_a_dockerfile(each.name)]
        return reached_from(callers, everything) | in_charts(files)

    def add(file: InputFile, line: MentionedLine, use: Mention) -> None:
        only_version = use.kind is MentionKind.SCRIPT and all(
            checks_version(file.text, offset) for offset in line.offsets
        )
        if not only_version:
            account.uses.append(use._replace(beside_install=file in installing))
        elif real_path(file.name) in run_in_containers():
            account.uses.append(use._replace(remedy=_DELETE_CHECK))
        else:
            account.passed_over.append(line.location)
            account.version_checks.append(line.location)

    for file in files:
        unknown, is_record = [], is_only_a_record(file)
        for line in mentioned_lines(file):
            location = real(line.location)
            if location in explained:
                continue
            if (
                is_record
                or names_a_container(file.text, line.offsets[0])
                or all(names_a_stage(file.text, offset) for offset in line.offsets)
            ):
                account.passed_over.append(line.location)
            elif location in described:
                add(file, line, described[location])
            elif location in comments:
                account.passed_over.append(line.location)
            else:
                unknown.append(line)
        if not unknown:
            continue
        harmless = only_read_by_people(file, [offset for line in unknown for offset in line.offsets])
        for line in unknown:
            if harmless.issuperset(line.offsets):
                account.passed_over.append(line.location)
            else:
                remedy = remedy_in_code(file.name, file.text, line.offsets[0])
                add(file, line, Mention(*line.location, line.text, *describe(file, line.text), remedy=remedy))
    account.uses.sort()
    return account


def packed_uses(archive: InputFile) -> list[Mention]:
    """One for the whole chart. It cannot be edited, so it is a use whether or not a render reaches the mention."""
    is_chart, mentioning = Path(archive.name).parent.name == "charts", []
    try:
        for member in _members(archive):
            is_chart = is_chart or member.name.endswith("/Chart.yaml")
            if member.mentions_tool:
                mentioning.append(member)
        account = account_for(mentioning if is_chart else [], [], [])
    except (FileError, OSError, EOFError, ValueError, zlib.error, tarfile.TarError) as error:
        if not is_chart:
            return []
        raise FileError(archive.name, None, str(error.cause if isinstance(error, FileError) else error)) from error
    uses = [*account.uses, *(Mention(*each, "a --version check", "") for each in account.version_checks)]
    if not uses:
        return []
    place = f"{uses[0].file.removeprefix(f'{archive.name}/')}:{uses[0].line}"
    more = f" and {len(uses) - 1} more" if uses[1:] else ""
    return [Mention(archive.name, 1, "", f"a packed chart, at {place}{more}", MentionKind.PACKED_CHART)]


def _members(archive: InputFile) -> Iterator[InputFile]:
    """Unpacked in memory, up to a limit that the archives within it share."""
    too_large = FileError(archive.name, None, f"it unpacks to more than the limit of {LARGEST_FILE >> 20} MiB")
    room, waiting = LARGEST_FILE, [(archive.name, archive.data)]
    while waiting:
        name, packed = waiting.pop()
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(room + 1)
        room -= len(unpacked)
        with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as tar:
            for entry in tar:
                if entry.offset_data + entry.size > len(unpacked) and room < 0:
                    raise too_large
                if entry.issparse():  # it could stand for any amount of data
                    raise FileError(archive.name, None, f"{entry.name} is a sparse file")
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    member = InputFile(Path(f"{name}/{entry.name}"), named=False)
                    member.data = stream.read()
                    if entry.name.endswith(ARCHIVES):
                        waiting.append((member.name, member.data))
                    yield member
        if room < 0:
            raise too_large
