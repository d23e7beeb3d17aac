"""Reading, searching and replacing a file, whatever an editor or shell saved it as."""

import codecs
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from webhook.errors import UserError

_HEAD = 8000  # as much as git reads to tell binary from text
_BLOCK = 64 * 1024  # stays in the processor's cache
_OVERLAP = 256
LARGEST_FILE = 32 * 1024 * 1024
# Python's own utf-16 and utf-32 write the machine's byte order, and a file must keep the one that it has.
_CODEC_AFTER_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}


class FileError(UserError):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        self.file, self.line, self.cause = file, line, cause
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")


@dataclass(frozen=True, slots=True)
class Encoding:
    codec: str = "utf-8"
    mark: bytes = b""

    @property
    def errors(self) -> str:
        # kubectl reads on past bytes that are not UTF-8, such as an accent in a Windows-1252 comment.
        return "surrogateescape" if self.codec == "utf-8" else "strict"

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, self.errors)


def decode(name: str, data: bytes) -> tuple[str, Encoding]:
    codec = json.detect_encoding(data)  # YAML tells its encodings apart just as JSON does
    mark = data[: len("".encode(codec))]
    encoding = Encoding(_CODEC_AFTER_MARK.get(mark, codec), mark)
    try:
        return data[len(encoding.mark) :].decode(encoding.codec, encoding.errors), encoding
    except UnicodeDecodeError as error:
        raise FileError(name, None, f"not valid {encoding.codec} text: {error.reason}") from error


def read_stream(name: str, stream: BinaryIO) -> bytes:
    data = stream.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise FileError(name, None, f"larger than the limit of {LARGEST_FILE // 2**20} MiB")
    return data


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            if 0 < os.fstat(stream.fileno()).st_size <= LARGEST_FILE:
                return stream.read()  # asking for the limit would allocate it for every small file
            return read_stream(str(file), stream)
    except OSError as error:
        raise FileError(str(file), None, error.strerror or str(error)) from error


def _require_writable(file: Path) -> None:
    """Replacing needs only the folder's permission, and root needs none, so the file's own is checked here."""
    if not file.is_file():
        raise FileError(str(file), None, "cannot write: not a regular file")
    if not file.stat().st_mode & 0o222 or not os.access(file, os.W_OK):
        raise FileError(str(file), None, "cannot write: the file is read-only")


def replace_file(file: Path, expected: bytes, data: bytes) -> None:
    """Write atomically, through a symlink, keeping mode and owner. Refuses if the file changed since it was read."""
    with replacing(file, expected, data):
        pass


@contextmanager
def replacing(file: Path, expected: bytes, data: bytes) -> Iterator[None]:
    """`replace_file` in two steps: a draft is written now, and takes the file's place if the block ends well."""
    _require_writable(file)
    target = file.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".podwright-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            old, new = target.stat(), draft.stat()
            if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(target, draft)
            if target.read_bytes() != expected:
                raise FileError(str(file), None, "changed since it was read, so it was not written")
            yield
            draft.replace(target)
    except OSError as error:
        raise FileError(str(file), None, f"cannot write: {error.strerror}") from error


def search_stream(read: Callable[[int], bytes], *patterns: re.Pattern[bytes]) -> bool:
    """Looks for lower-case ASCII in any size and encoding of file, without decoding it. A binary file has none."""
    block, tail = read(_BLOCK), b""
    head = block[:_HEAD]
    wide = b"\0" in head
    if wide and "\0" in head.decode(json.detect_encoding(head), "replace"):
        return False
    while block:
        text = (tail + (block.replace(b"\0", b"") if wide else block)).lower()
        for pattern in patterns:
            if pattern.search(text):
                return True
        tail, block = text[-_OVERLAP:], read(_BLOCK)
    return False


def search_file(file: str, *patterns: re.Pattern[bytes]) -> bool:
    """With a bare descriptor, since a file object costs more than searching a small file does."""
    try:
        descriptor = os.open(file, os.O_RDONLY)
        try:
            return search_stream(partial(os.read, descriptor), *patterns)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise FileError(file, None, error.strerror or str(error)) from error
