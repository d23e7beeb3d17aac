"""Which files a build or a container may run: those that it names, those that they name, and so on."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path, PurePath

from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.languages import is_prose

_WORD = re.compile(r"[\w.*+-]+")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_ANY_TEXT = re.compile(rb"\S")
_FOUND_BY_THEMSELVES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "MAKE": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}


def reached_from(callers: list[InputFile], files: Iterable[InputFile]) -> set[str]:
    """Real paths. A base name is enough, since a COPY may put the file anywhere."""
    by_name: dict[str, list[InputFile]] = defaultdict(list)
    for file in files:
        path = PurePath(file.name)
        # All of a folder such as entrypoint.d is run.
        for name in _WORD.findall(path.name)[-1:] + [path.parent.name] * (path.parent.suffix == ".d"):
            by_name[name].append(file)
    reached, pending = set[str](), list(callers)
    while pending:
        for word in _names_in(pending.pop()):
            for name in matching(by_name, word) if "*" in word and word.strip("*.") else [word]:
                named = by_name.pop(name, [])
                reached.update(os.path.realpath(file.name) for file in named)
                pending += named
    return reached


def in_charts(files: list[InputFile]) -> set[str]:
    """Real paths. With .Files, a template can hand any file of its chart to a container."""
    paths = (Path(file.name).resolve() for file in files)
    return {str(path) for path in paths if any((folder / "Chart.yaml").is_file() for folder in path.parents)}


def _names_in(file: InputFile) -> set[str]:
    with suppress(FileError):
        if file.holds(_ANY_TEXT) and not is_prose(file):
            words = set(_WORD.findall(_COMMENT_LINE.sub("", file.text)))
            return words.union(*(_FOUND_BY_THEMSELVES.get(word, ()) for word in words))
    return set()
