"""The programs that a command or a script starts, where their names do not tell what they do."""

import re
from collections.abc import Iterator

from webhook.probes.rules.uses import Command, runs_script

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
        if is_path or is_variable(program) or runs_script(Command("", (), [program])):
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
