"""What any Dockerfile starts from and can build, read loosely so that one which does not parse still tells."""

import re
from typing import NamedTuple

from webhook.kube.images import short_name

_INSTRUCTION = re.compile(r"^[ \t]*(ARG|FROM|COPY|RUN|ONBUILD)[ \t]+(.*)", re.MULTILINE | re.IGNORECASE)
_FROM = re.compile(r"(?:--\S+\s+)*((?:\{\{.*?\}\}|\S)++)(?:\s+AS\s+(\S+))?\s*(?:#.*)?", re.IGNORECASE)
_FROM_FLAG = re.compile(r"(?:--|--mount=(?:\S*,)?)from=([^\s,]+)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^${}]*))?\}|\$\{\S*\}")


class Stages(NamedTuple):
    names: set[str]
    targets: int  # how many of them no other stage uses
    bases: set[str]  # the short names of other images, with * for what only the build knows


def stages_of(text: str) -> Stages:
    defaults: dict[str, str] = {}
    names: list[str] = []
    used, bases = set[str](), set[str]()

    def expand(word: str) -> str:
        return _VARIABLE.sub(lambda found: defaults.get(found[1] or found[2]) or found[3] or "*", word)

    for keyword, rest in _INSTRUCTION.findall(re.sub(r"[\\`][ \t]*\r?\n", "", re.sub("[\"']", "", text))):
        stage = _FROM.fullmatch(rest) if keyword.upper() == "FROM" else None
        if keyword.upper() == "ARG" and not names:
            defaults.update((name, expand(value)) for name, value in re.findall(r"(\w+)=(\S*)", rest))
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
    return Stages(set(names), len(set(names) - used), bases)


def _name_pattern(image: str) -> str:
    name = re.split("[:@]", image.rpartition("/")[2])[0]
    return name if short_name(name.replace("*", "x")) else "*"
