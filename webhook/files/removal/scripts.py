"""Which programs a probe's script starts, and whether each is one of the files that were read.

The same base name is not enough: the Dockerfile must copy the file to where it is run.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.probes.rules.uses import ContainerCommand, runs_script

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export |local |readonly )?(\w+)=["']?([^\n"'$`;]+)["']?$""", re.MULTILINE)
_NO_COMMAND = re.compile(r"(?:^|\s)#.*|\$?\(\(.*?\)\)|\[\[ .*? \]\]|\\\n|[<>]&")
_OWN_FOLDER = re.compile(r"\$\(dirname [^()]*\)|\$\{0%/\*\}")
_SEPARATOR = re.compile(r"\$\(|[;&|\n`]")
_BEFORE_A_PROGRAM = re.compile(
    r"if|then|elif|else|while|until|do|[!{.]|\w+=.*|-.*|\d[\d.]*[sm]?|\S+\)|(?:\S*/)?"
    r"(?:exec|eval|source|command|env|timeout|nice|nohup|time|sudo|busybox|(?:ba|da|a|z)?sh|python[\d.]*|node|ruby|perl)"
)
_SYSTEM_PROGRAM = re.compile(r"(?:/usr)?/s?bin/[^/]+")
_STARTS_PROGRAMS = re.compile(
    r"\b(?:subprocess|create_subprocess_\w+|child_process|system|[pP]open\w*|Open3|exec(?:[lv]\w*)?|spawn\w*|runpy|qx)\b"
    r"|%x\W|`[./]"
)
_STRING = re.compile(r"""(?<!\S)#.*|(["'`])((?:\\.|(?!\1)[^\\\n])*)\1|\b(?:qx|(?<=%)x)\W([^\n)}\]]*)""")
_INSTRUCTION = re.compile(r"^[ \t]*(FROM|WORKDIR|COPY|ADD)[ \t]+(.*)", re.MULTILINE | re.IGNORECASE)
_WORD = re.compile(r'"([^"]*)"|([^\s",]+)')
_NOT_SHELL = re.compile(r".*\.(?:py|rb|pl|js)")
_NOT_SHELL_SHEBANG = re.compile(r"#!.*\b(?:python|ruby|perl|node)")
_ANY_TEXT = re.compile(rb"\S")


def is_variable(program: str) -> bool:
    return "$" in program.rpartition("/")[2]


def variable_programs(argv: list[str], env: dict[str, str]) -> list[str]:
    return list(filter(is_variable, _programs(" ".join(expanded(argv, env)))))


def expanded(argv: list[str], env: dict[str, str]) -> list[str]:
    """Kubernetes writes a variable as $(NAME)."""
    return [_expand(re.sub(r"\$\((\w+)\)", r"$\1", word), env) for word in argv]


def started_by(script: str) -> Iterator[str]:
    """Variables, and the paths of other scripts. `$DIR` stands for the script's own folder."""
    for program in _programs(_expand(_OWN_FOLDER.sub("$DIR", script), dict(_ASSIGNMENT.findall(script)))):
        is_path = "/" in program and not _SYSTEM_PROGRAM.fullmatch(program)
        if is_path or is_variable(program) or runs_script(ContainerCommand("", (), [program])):
            yield program


def started_by_code(code: str) -> Iterator[str]:
    """In Python, Ruby, Perl or JavaScript that can start a program, any string may be a command."""
    if _STARTS_PROGRAMS.search(code):
        for _, quoted, command in _STRING.findall(code):
            yield from (each for each in started_by(quoted or command) if "://" not in each)


def _expand(text: str, values: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2]) or found[0], text)


def _programs(text: str) -> Iterator[str]:
    for command in _SEPARATOR.split(re.sub("[\"']", "", _NO_COMMAND.sub(" ", text))):
        words = command.lstrip("( \t").split()
        # The last word may close a $(, and is then no label of a `case`.
        words[-1:] = [word.rstrip(")") for word in words[-1:]]
        if program := next((word for word in words if not _BEFORE_A_PROGRAM.fullmatch(word)), ""):
            yield program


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
