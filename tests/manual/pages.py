"""Reading the manual: its links, its headings, and the commands and output that it shows."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # the characters of a name that Kubernetes generates
_VARYING = {rf"-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}\b": "-POD", r"(?<= )(\d+[smhd])+(?= |$)": "AGE"}


class Example(NamedTuple):
    command: str
    output: str


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [each.attrs.get("href") or each.attrs["src"] for each in inline if each.type in ("link_open", "image")]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = []
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            found.append(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    repeats = [f"{name}-{number}" for name in set(found) for number in range(1, found.count(name))]
    return {*found, *repeats}


def blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def examples(page):
    """In a `console` block, a line that starts with `$ ` is a command, and the lines below it are its output."""
    parts = [part for block in blocks(page, "console") for part in re.split(r"(?m)^\$ ", block)[1:]]
    return [Example(*part.split("\n", 1)) for part in parts]


def shows(shown, printed):
    """`...` stands for any lines, or within a line for any text. Spacing, pod names and ages may differ."""
    pattern = "".join(
        r"(.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n" for line in _lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed))) is not None


def shows_measured(shown, printed):
    """As `shows`, but a measured time may be any, and an amount may be 3% off."""
    amount, time = r"(?<= )[\d,]+(\.\d\d)?(?= |$)", r"\d+ (s|min)\b"
    shown, printed = (re.sub(time, "TIME", each) for each in (shown, printed))
    expected = [each[0] for each in re.finditer(amount, shown, re.MULTILINE)]

    def as_shown(found):
        value = float(found[0].replace(",", ""))
        alike = (each for each in expected if ("." in each) == ("." in found[0]))
        return next(
            (each for each in alike if math.isclose(float(each.replace(",", "")), value, rel_tol=0.03)), found[0]
        )

    return shows(shown, re.sub(amount, as_shown, printed, flags=re.MULTILINE))


def _lines(text):
    for line in text.splitlines():
        line = " ".join(line.split())
        for pattern, placeholder in _VARYING.items():
            line = re.sub(pattern, placeholder, line)
        if line:
            yield line
