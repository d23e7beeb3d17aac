"""The two problems that files have: a gap in what was searched, and an obstacle to an edit. Here they become words."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from webhook.files.sources.set_aside import EXTERNAL, flag_for
from webhook.reports.problem import NextStep, Problem

DEPENDENCY_BUILD = "helm dependency build"
_MOST_UNFOLDED = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap(Problem):
    """A path that was not searched in full, and so may hide a use of the tool."""

    dependency: str = ""  # the name of one that the chart lacks

    @property
    def path(self) -> str:
        """What --ignore must match. For a dependency, that is where Helm would put it."""
        return f"{self.subject}/charts/{self.dependency}" if self.dependency else self.subject

    def __str__(self) -> str:
        return f"{self.subject}: {in_words(self)}"


def absent_dependency(chart: str, name: str) -> Gap:
    cause = f"not fully searched, since its dependency {name} is absent"
    step = NextStep(f"run `{DEPENDENCY_BUILD}`", DEPENDENCY_BUILD)
    return Gap(code="absent-dependency", subject=chart, cause=cause, next_step=step, dependency=name)


def obstacle(code: str, cause: str, advice: str, command: str = "", subject: str = "") -> Problem:
    return Problem(code=code, subject=subject, cause=cause, next_step=NextStep(advice, command))


def in_words(problem: Problem) -> str:
    """Advice that starts with a capital is set as a sentence of its own."""
    step = str(problem.next_step)
    return (". " if step[:1].isupper() else "; ").join(filter(None, (problem.cause, step)))


def gap_lines(gaps: Iterable[Gap]) -> Iterator[NextStep]:
    """Each with the option that sets it aside. Many that say the same become one line."""
    alike: dict[str, list[Gap]] = defaultdict(list)
    for gap in dict.fromkeys(gaps):
        common = replace(gap, cause="not fully searched, since a dependency is absent") if gap.dependency else gap
        alike[_with_build(common, f"`{DEPENDENCY_BUILD}` in each chart")].append(gap)
    for words, group in alike.items():
        if len(group) > _MOST_UNFOLDED:
            flags = EXTERNAL if group[0].dependency else " ".join(flag_for(each.path) for each in group)
            yield _or_pass(f"{len(group)} paths: {words}", flags)
            continue
        for gap in group:
            build = f"`{DEPENDENCY_BUILD} {shlex.quote(gap.subject)}`"
            yield _or_pass(f"{gap.subject}: {_with_build(gap, build)}", flag_for(gap.path))


def _with_build(gap: Gap, build: str) -> str:
    """Helm's command needs to be told the chart."""
    advice, command = gap.next_step
    if command != DEPENDENCY_BUILD:
        return in_words(gap)
    return in_words(replace(gap, next_step=NextStep(advice.replace(f"`{command}`", build))))


def _or_pass(text: str, flags: str) -> NextStep:
    return NextStep(f"{text}; or, if nothing there runs the tool, pass {flags}", flags)
