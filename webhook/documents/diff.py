"""Unified diffs."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from webhook.documents.splice import Splice, apply_splices


class _Opcode(NamedTuple):
    tag: str
    old_start: int
    old_end: int
    new_start: int
    new_end: int


class _KnownMatcher(SequenceMatcher[str]):
    """Only groups the differences that it is given."""

    def __init__(self, opcodes: list[_Opcode]) -> None:
        super().__init__()
        self._known = opcodes

    def get_opcodes(self) -> list[Any]:
        return self._known


def unified_diff(before: str, after: str, old_name: str, new_name: str, splices: Collection[Splice] = ()) -> list[str]:
    """Comparing whole texts takes quadratic time. With the splices that made the change, only their lines are."""
    old, new = _lines(before), _lines(after)
    matcher = _KnownMatcher(_opcodes(before, old, splices)) if splices else SequenceMatcher(None, old, new)
    lines = []
    for group in matcher.get_grouped_opcodes():
        first, last = _Opcode(*group[0]), _Opcode(*group[-1])
        lines.append(f"@@ -{_range(first.old_start, last.old_end)} +{_range(first.new_start, last.new_end)} @@\n")
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                lines += [f" {line}" for line in old[old_start:old_end]]
            else:
                lines += [f"-{line}" for line in old[old_start:old_end]]
                lines += [f"+{line}" for line in new[new_start:new_end]]
    lines = [f"--- {old_name}\n", f"+++ {new_name}\n", *lines] if lines else []
    return [line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines]


def _opcodes(text: str, old: list[str], splices: Collection[Splice]) -> list[_Opcode]:
    starts = [0, *accumulate(map(len, old))]
    opcodes: list[_Opcode] = []
    old_done = new_done = 0

    def add(tag: str, old_count: int, new_count: int) -> None:
        nonlocal old_done, new_done
        old_start, new_start = old_done, new_done
        if opcodes and opcodes[-1].tag == tag:
            _, old_start, _, new_start, _ = opcodes.pop()
        old_done, new_done = old_done + old_count, new_done + new_count
        if (old_start, new_start) != (old_done, new_done):
            opcodes.append(_Opcode(tag, old_start, old_done, new_start, new_done))

    for first, end, within in _regions(starts, splices):
        add("equal", first - old_done, first - old_done)
        changed = _lines(apply_splices(text, within, starts[first], starts[end]))
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old[first:end], changed).get_opcodes():
            add(tag, old_end - old_start, new_end - new_start)
    add("equal", len(old) - old_done, len(old) - old_done)
    return opcodes


def _regions(starts: list[int], splices: Collection[Splice]) -> Iterator[tuple[int, int, set[Splice]]]:
    """Each run of lines that splices touch."""
    count = len(starts) - 1
    first = end = 0
    within: set[Splice] = set()
    for splice in sorted(splices):
        line = max(bisect_right(starts, splice.start, hi=count) - 1, 0)
        if line >= end and within and count:
            yield first, end, within
            within = set()
        if not within:
            first = line
        end = bisect_right(starts, splice.end, hi=count)
        within.add(splice)
    yield first, end, within


def _range(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + 1},{end - start}" if end > start else f"{start},0"


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)  # splitlines() knows more line ends than patch does
