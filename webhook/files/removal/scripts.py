"""Whether a script that a probe runs is one of the files that were read. The same base name is not enough."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from webhook.documents.text import FileError
from webhook.files.removal.programs import is_variable, started_by, started_by_code
from webhook.files.sources.files import InputFile

_INSTRUCTION = re.compile(r"^[ \t]*(FROM|WORKDIR|COPY|ADD)[ \t]+(.*)", re.MULTILINE | re.IGNORECASE)
_WORD = re.compile(r'"([^"]*)"|([^\s",]+)')
_NOT_SHELL = re.compile(r".*\.(?:py|rb|pl|js)")
_NOT_SHELL_SHEBANG = re.compile(r"#!.*\b(?:python|ruby|perl|node)")
_ANY_TEXT = re.compile(rb"\S")


def unread_part(script: str, files: dict[str, list[InputFile]], builders: list[InputFile]) -> str:
    """The script, or something that it starts, if that was not read. `files` go by their base names."""
    pending, seen = [script], set[InputFile]()
    while pending:
        path = pending.pop()
        namesakes = files.get(posixpath.basename(path), [])
        read = [file for file in namesakes if was_read(path, [file], builders)]
        if is_variable(path) or not was_read(path, namesakes, builders):
            return path
        for file in read or namesakes:
            if file not in seen:
                seen.add(file)
                with suppress(FileError):
                    started = _started_by(file)
                    pending += [each.replace("$DIR/", posixpath.join(posixpath.dirname(path), "")) for each in started]
    return ""


def _started_by(file: InputFile) -> Iterator[str]:
    if file.holds(_ANY_TEXT):
        is_code = _NOT_SHELL.fullmatch(file.name) or _NOT_SHELL_SHEBANG.match(file.text)
        yield from started_by_code(file.text) if is_code else started_by(file.text)


def was_read(script: str, namesakes: list[InputFile], builders: list[InputFile]) -> bool:
    """It was if the user named it, or if each Dockerfile that may build the image copies it to where it is run."""
    if any(file.named for file in namesakes):
        return True
    try:
        return all(any(_copies(each, file, script) for file in namesakes) for each in builders)
    except FileError:
        return False


def _copies(dockerfile: InputFile, file: InputFile, script: str) -> bool:
    """Only the plain forms in the last stage are followed. Any other leaves the script unseen, which is safe."""
    contexts, path = Path(os.path.realpath(dockerfile.name)).parents, Path(file.name).resolve()
    names = [PurePosixPath(path.relative_to(context)) for context in contexts if path.is_relative_to(context)]
    folder, places = "/", set[str]()
    for keyword, rest in _INSTRUCTION.findall(re.sub(r"\\[ \t]*\r?\n", " ", dockerfile.text)):
        words = [quoted or bare for quoted, bare in _WORD.findall(rest) if bare not in ("[", "]")]
        operands = [word for word in words if not word.startswith("--")]
        if keyword.upper() == "FROM":
            folder, places = "/", set()
        elif keyword.upper() == "WORKDIR":
            folder = posixpath.join(folder, " ".join(operands))
        elif operands and "--from=" not in rest.lower():
            target = posixpath.join(folder, operands[-1])
            places.update(
                place for source in operands[:-1] for name in names for place in _places(name, source, target)
            )
    places = set(map(posixpath.normpath, places))
    on_path = "/" not in script and any(place.endswith(f"bin/{script}") for place in places)
    return on_path or posixpath.normpath(posixpath.join(folder, script)) in places


def _places(name: PurePosixPath, source: str, target: str) -> Iterator[str]:
    """Where a COPY may put the file that has this name in the build's context."""
    wanted = PurePosixPath(source.lstrip("/")).parts
    if len(wanted) <= len(name.parts) and all(map(fnmatchcase, name.parts, wanted)):
        yield posixpath.join(target, *(name.parts[len(wanted) :] or [name.name]))
        if len(wanted) == len(name.parts):
            yield target
