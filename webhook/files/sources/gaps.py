"""The notices on what was not searched. Each gets its way out, and those that say the same become one."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from webhook.files.sources.set_aside import EXTERNAL, flag_for
from webhook.reports.problem import NextStep

_MOST_UNFOLDED = 2
_NOTICE = re.compile(r"(.*?): ((?:not (?:fully )?searched|skipped)\b.*)", re.DOTALL)
_DEPENDENCY = re.compile(r"its dependency (\S+) is absent")
_BUILD = "`helm dependency build`"


def subject_of(notice: str) -> str:
    """The path that a notice is about. For an absent dependency, that is where Helm would put it."""
    if not (parts := _NOTICE.fullmatch(notice)):
        return ""
    dependency = _DEPENDENCY.search(parts[2])
    return f"{parts[1]}/charts/{dependency[1]}" if dependency else parts[1]


def fold(notices: Iterable[str]) -> Iterator[NextStep]:
    alike: dict[str, list[re.Match[str]]] = defaultdict(list)
    for notice in dict.fromkeys(notices):
        if parts := _NOTICE.fullmatch(notice):
            alike[_DEPENDENCY.sub("a dependency is absent", parts[2])].append(parts)
        else:
            yield NextStep(notice)
    for saying, group in alike.items():
        if len(group) > _MOST_UNFOLDED:
            saying_of_all = saying.replace(_BUILD, f"{_BUILD} in each chart")
            yield _way_out(group).after(f"{len(group)} paths: {saying_of_all}; ")
            continue
        for parts in group:
            command = f"`helm dependency build {shlex.quote(parts[1])}`"
            yield _way_out([parts]).after(f"{parts[0].replace(_BUILD, command)}; ")


def _way_out(notices: list[re.Match[str]]) -> NextStep:
    flags = " ".join(flag_for(subject_of(each[0])) for each in notices)
    are_many_absent = len(notices) > _MOST_UNFOLDED and _DEPENDENCY.search(notices[0][2])
    flags = EXTERNAL if are_many_absent else flags
    return NextStep(f"or, if nothing there runs the tool, pass {flags}", flags)
