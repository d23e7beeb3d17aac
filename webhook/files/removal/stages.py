"""What any Dockerfile starts from and can build, read loosely so that one which does not parse still tells."""

import re
from collections.abc import Container
from typing import NamedTuple

from webhook.kube.images import short_name

_INSTRUCTION = re.compile(r"^[ \t]*(ARG|FROM|COPY|RUN|ONBUILD)[ \t]+(.*)", re.MULTILINE | re.IGNORECASE)
_FROM = re.compile(r"(?:--\S+\s+)*((?:\{\{.*?\}\}|\S)++)(?:\s+AS\s+(\S+))?\s*(?:#.*)?", re.IGNORECASE)
_FROM_FLAG = re.compile(r"(?:--|--mount=(?:\S*,)?)from=([^\s,]+)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^${}]*))?\}|\$\{\S*\}")
# Such an argument makes another build of the same image. Any other may choose which program goes in.
_SAME_IMAGE = re.compile(
    r"(?:\w*_)?(?:ver|tag|sha\d*|ref|[ug]id|os|url|date|time|user|port|enabled|frontend)"
    r"|\w*(?:version|commit|revision|checksum|digest|arch|platform|proxy|flags|registry|token)"
    r"|target(?:os|variant)|goos|\w*health_?probe\w*",
    re.IGNORECASE,
)


class Stages(NamedTuple):
    names: set[str]
    targets: int  # how many of them no other stage uses
    bases: set[str]  # the short names of other images, with * for what only the build knows
    choices: set[str]  # the arguments that may make it build another image


def stages_of(text: str, overridden: Container[str] = ()) -> Stages:
    """`overridden` are the arguments whose defaults a build may replace."""
    defaults: dict[str, str] = {}
    names: list[str] = []
    used, bases, arguments = set[str](), set[str](), set[str]()

    def expand(word: str) -> str:
        return _VARIABLE.sub(lambda found: defaults.get(found[1] or found[2]) or found[3] or "*", word)

    for keyword, rest in _INSTRUCTION.findall(re.sub(r"[\\`][ \t]*\r?\n", "", re.sub("[\"']", "", text))):
        stage = _FROM.fullmatch(rest) if keyword.upper() == "FROM" else None
        for name, value in re.findall(r"(\w+)(?:=(\S*))?", rest) if keyword.upper() == "ARG" else ():
            arguments.add(name)
            if not names:
                defaults[name] = "*" if name in overridden else expand(value)
        for word in [stage[1]] if stage else _FROM_FLAG.findall(rest):
            source = expand(word)
            if source.isdecimal():
                used.update(names[int(source) :][:1])
            elif source.lower() in names:
                used.add(source.lower())
            else:
                bases.add(_name_pattern(source))
        if stage:
            names.append((stage[2] or str(len(names))).lower())
    choices = {name for name in arguments if not _SAME_IMAGE.fullmatch(name)}
    return Stages(set(names), len(set(names) - used), bases, choices)


def _name_pattern(image: str) -> str:
    name = re.split("[:@]", image.rpartition("/")[2])[0]
    return name if short_name(name.replace("*", "x")) else "*"
