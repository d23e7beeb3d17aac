"""The mentions in packed charts. Archives are unpacked in memory only, up to a limit."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from webhook.documents.text import LARGEST_FILE, FileError
from webhook.files.sources.account import account_for
from webhook.files.sources.files import ARCHIVES, InputFile
from webhook.files.sources.mentions import Mention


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
    return [Mention(archive.name, 1, "", f"a packed chart, at {place}{more}")]


def _members(archive: InputFile) -> Iterator[InputFile]:
    """With those of the archives within it, which share its limit."""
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
