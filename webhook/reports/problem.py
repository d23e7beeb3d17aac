"""The one type for something that is wrong. Code decides by its fields, and only a format turns it into text."""

from dataclasses import dataclass, field
from typing import NamedTuple


class NextStep(NamedTuple):
    advice: str = ""
    command: str = ""  # quoted for a shell, and ready to copy. It follows the advice, unless that contains it.

    def __str__(self) -> str:
        return self.advice if self.command in self.advice else ": ".join(filter(None, self))

    def after(self, words: str) -> "NextStep":
        return NextStep(f"{words}{self}", self.command)


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    code: str  # which kind of problem it is; rewording a message never changes it
    subject: str = ""  # what has the problem, such as a path or a container
    cause: str  # for a person to read, never for code
    next_step: NextStep = field(default_factory=NextStep)
