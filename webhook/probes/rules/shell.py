"""Reading an `sh -c` script that runs one command and passes on its status. Anything else is refused.

shlex cannot do this: it forgets which characters were quoted.
"""

import re

from webhook.kube.objects import Strings
from webhook.probes.rules.variables import UNKNOWN

SHELLS = ("sh", "bash", "dash", "ash")

# All patterns are verbose, so a space or a # that counts is in brackets. `++` and `*+` never backtrack, so that a long
# script cannot make matching explode.
_FLAGS = re.VERBOSE | re.DOTALL | re.ASCII

_VARIABLE = r"""
    \$ (?: [A-Za-z_]\w*                             # $PORT
         | \{ [A-Za-z_]\w* (?: :?- [-\w.:]* )? \}   # ${PORT}, ${PORT:-50051}
         | \( [A-Z_][A-Z0-9_]* \)                   # $(PORT), which the kubelet left unexpanded
         | [0-9@*]                                  # $1, $@
       )
"""
# The smallest part of a word.
_PIECE = rf"""
      '[^']*'                                       # 'literal text'
    | " (?: [^"\\$`] | \\. | {_VARIABLE} )*+ "      # "text with $PORT", but no command substitution
    | \\.                                           # an escaped character
    | {_VARIABLE}
    | [^ \t\n'"\\$`;&|<>()*?{{}}~!#]                # a character that means nothing to the shell
"""
_WORD = rf"(?!\d+>) (?:{_PIECE})++"  # the 2 of 2>&1 is no word
_GAP = r"(?: [ \t] | \\\n )"  # between words: a blank, or a continued line
_BLANK = r"(?: [ \t\n] | (?<![^ \t\n;]) [#][^\n]*+ )*+"  # white space, and comments, which begin only where a word can
_QUIET = r"""
      [12]? >>? [ \t]* /dev/null (?![^ \t\n;|&])    # >/dev/null, 2>>/dev/null
    | 2>&1 | 1?>&2
"""
_FAILURE = r"(?: [1-9]\d? | 1\d\d )"  # an exit status from 1 to 199


def _grammar(redirect: str) -> re.Pattern[str]:
    return re.compile(
        rf"""
        {_BLANK}
        (?: set (?: [ \t]+ (?: -[eux]*o [ \t]+ pipefail | -[eux]+ ) )+  # set -eu -o pipefail;
            [ \t]* [;\n] {_BLANK} )?
        (?: exec {_GAP}+ )?
        (?P<command> (?: {_WORD} {_GAP}*+ )++ )                         # grpc_health_probe -addr=:$PORT
        (?: (?:{redirect}) {_GAP}*+ )*+                                 # >/dev/null 2>&1
        (?:                                                             # an ending that keeps pass and fail:
            \|\| \s* exit (?: [ \t]+ (?: {_FAILURE} | \$\? ) )?         #   || exit 1
          | && \s* exit[ ]0 \s* \|\| \s* exit[ ]{_FAILURE}              #   && exit 0 || exit 1
          | [;\n] \s* exit[ ]\$\?                                       #   ; exit $?
        )?
        [ \t]* ;? {_BLANK}
        """,
        _FLAGS,
    )


_POSIX_SCRIPT = _grammar(_QUIET)
_BASH_SCRIPT = _grammar(rf"{_QUIET} | &> [ \t]* /dev/null")  # elsewhere `&>` puts the command in the background
_PIECES = re.compile(rf"{_PIECE} | [ \t]", _FLAGS)
_IN_DOUBLE_QUOTES = re.compile(rf'\\[$`"\\\n] | {_VARIABLE}', _FLAGS)  # all that the shell replaces there
_PARAMETER = re.compile(r"\$ \{? (\w*) (:?-)? ([^}]*) \}?", _FLAGS)  # a variable's name, operator and fallback


def script_of(argv: list[str]) -> str | None:
    """The script of `sh -c`, unless an option such as -l or -n changes how it runs."""
    for index, option in enumerate(argv[1:], start=1):
        if not re.fullmatch(r"-[ceux]+o?|-o|--|pipefail", option):
            return option if any(re.fullmatch(r"-\w*c\w*", earlier) for earlier in argv[1:index]) else None
    return None


def single_command(shell: str, script: str, variables: Strings) -> list[str] | None:
    match = (_BASH_SCRIPT if shell == "bash" else _POSIX_SCRIPT).fullmatch(script)
    if not match:
        return None
    words: list[str | None] = [None]  # None until a word has begun, since "" is an argument

    def add(text: str) -> None:
        words[-1] = (words[-1] or "") + text

    for piece in _PIECES.findall(match["command"]):
        if piece in " \t":
            words.append(None)
        elif piece[0] == "'":
            add(piece[1:-1])
        elif piece[0] == '"':
            add(_IN_DOUBLE_QUOTES.sub(lambda found: _substitute(found[0], variables), piece[1:-1]))
        elif piece[0] in "$\\":
            value = _substitute(piece, variables)
            parts = re.split(r"[ \t\n]+", value) if piece[0] == "$" else [value]
            for index, part in enumerate(parts):
                if index:
                    words.append(None)
                if part:
                    add(part)
        else:
            add(piece)
    command = [word for word in words if word is not None]
    return command if command and not re.match(r"\w+=", command[0]) else None


def _substitute(piece: str, variables: Strings) -> str:
    if piece[0] == "\\":
        return piece[1].replace("\n", "")
    name, operator, fallback = _PARAMETER.findall(piece)[0]
    # A variable that the spec lacks may still come from the image, so its fallback proves nothing.
    value = variables.get(name, UNKNOWN)
    return fallback if operator == ":-" and not value else value
