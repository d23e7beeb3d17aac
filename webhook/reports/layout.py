"""Wrapped text and tables. In a pipe nothing is wrapped, so that grep works. On a terminal, rich fits them to it.

rich is slow to import, so only a terminal pays for it. It is given `Text`, in which it looks for no markup.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TextIO

from webhook.errors import printable
from webhook.reports.problem import NextStep

Line = str | NextStep

GAP = 3  # between two columns
_READABLE = 24  # prose in a narrower column is harder to read than a list
_GLUE = "\ue000"  # stands for a space at which no line may break; `printable` lets it into no text
_CODE_SPAN = re.compile(r"`[^`]+`")
_SHELL_WORD = re.compile(r"""#.*|(?:'[^']*'|"[^"]*"|\S)+""")


def width_of(stream: TextIO) -> int | None:
    """None for a pipe or a file."""
    if not stream.isatty():
        return None
    from rich.console import Console

    return Console(file=stream).width


def stdout_width() -> int | None:
    return width_of(sys.stdout)


def cell_len(text: str) -> int:
    """The columns that it takes on a terminal."""
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def wrap(line: Line, width: int | None, label: str = "", hang: int = 0) -> str:
    """Whole lines: the label and the text, continued under the text and `hang` further in. No width, no breaks.

    A word, the command of a next step, and what stands between backticks are never broken.
    """
    text = printable(str(line))
    if width is None or cell_len(label + text) <= width:
        return f"{label}{text}\n"
    body = text.lstrip(" ")
    label += " " * (len(text) - len(body))
    if isinstance(line, NextStep):
        command = printable(line.command)
        body = body.replace(command, command.replace(" ", _GLUE))
    body = _CODE_SPAN.sub(lambda span: span[0].replace(" ", _GLUE), body)
    margin = cell_len(label) + hang
    first = next(_broken(body, width - margin + hang), "")
    others = list(_broken(body.removeprefix(first).strip(), width - margin))
    if cell_len(label + first) > width:
        label, first, others = label.rstrip(), "", [first, *others]
    # A wide word gives up as much of the margin as it needs.
    lines = [label + first, *(" " * min(margin, width - cell_len(each)) + each for each in others)]
    return "".join(f"{each}\n" for each in lines if each.strip()).replace(_GLUE, " ")


def _broken(text: str, width: int) -> Iterator[str]:
    """rich would split a word that is too wide. On a line of its own, the terminal folds it and adds no line break."""
    from rich.console import Console
    from rich.text import Text

    for are_wide, words in groupby(text.split(" "), lambda word: cell_len(word) > width):
        if are_wide:
            yield from words
        else:
            yield from (each.plain.strip() for each in Text(" ".join(words)).wrap(Console(), max(width, 1)))


def wrap_command(command: str, width: int | None, margin: str) -> str:
    """A command on lines of its own, continued with backslashes so that a shell reads the same words."""
    program, *arguments = _SHELL_WORD.findall(printable(command))
    lines = [margin + program]
    for argument in arguments:
        if width and cell_len(f"{lines[-1]} {argument} \\") > width:
            lines.append(f"{margin}  {argument}")
        else:
            lines[-1] += f" {argument}"
    return " \\\n".join(lines) + "\n"


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for stdout. Where the terminal is too narrow for one, each row is a block with a line for each column."""
    table = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    width = stdout_width()
    if width is None or _total(widths) <= width:
        return "".join(_padded(row, widths) for row in table)
    longest_words = [max(map(cell_len, " ".join(column).split(" "))) for column in zip(*table, strict=True)]
    prose = [at for at, word in enumerate(longest_words) if widths[at] > max(word, _READABLE)]
    # rich narrows all columns of prose to the same width, so each must have room for the longest word of any.
    least = max([_READABLE, *(longest_words[at] for at in prose)])
    if _total([min(each, least) if at in prose else each for at, each in enumerate(widths)]) <= width:
        return _wrapped_table(table, prose, width)
    margin = max(map(len, header)) + GAP
    return "\n".join(
        "".join(wrap(cell, width, name.ljust(margin)) for name, cell in zip(header, row, strict=True))
        for row in table[1:]
    )


def _total(widths: list[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _padded(cells: list[str], widths: list[int]) -> str:
    padded = (cell + " " * (width - cell_len(cell) + GAP) for cell, width in zip(cells, widths, strict=True))
    return "".join(padded).rstrip() + "\n"


def _wrapped_table(table: list[list[str]], prose: list[int], width: int) -> str:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    shapes = (Column(no_wrap=at not in prose, overflow="fold") for at in range(len(table[0])))
    drawn = Table(*shapes, box=None, show_header=False, padding=(0, GAP, 0, 0))
    for row in table:
        drawn.add_row(*map(Text, row))
    console = Console()
    lines = console.render_lines(drawn, console.options.update_width(width + GAP))  # the last gap is stripped
    return "".join("".join(segment.text for segment in line).rstrip() + "\n" for line in lines)
