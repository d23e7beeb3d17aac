"""Aligned columns. In a pipe nothing is wrapped, so that grep works. On a terminal they fit its width."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from webhook.errors import printable
from webhook.reports.terminal import stdout_width
from webhook.reports.wrapping import cell_len, lines_of, narrowest, wrap

_GAP = "   "
_READABLE = 24  # prose in a narrower column is harder to read than a list

Table = list[list[str]]


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    table = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    width = stdout_width()
    if width is None or _total(widths) <= width:
        return "".join(_line(row, widths) for row in table)
    if narrowed := _narrowed(table, widths, width):
        return "".join(_wrapped_row(row, narrowed) for row in table)
    return _as_list(table, width)


def _total(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _line(cells: Sequence[str], widths: list[int]) -> str:
    padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
    return _GAP.join(padded).rstrip() + "\n"


def _narrowed(table: Table, widths: list[int], width: int) -> list[int] | None:
    """Takes from the widest columns first. None if that is not enough."""
    least = [
        max(*map(narrowest, column), min(max(map(cell_len, column[1:]), default=0), _READABLE))
        for column in zip(*table, strict=True)
    ]
    if _total(least) > width:
        return None
    widths = [min(each, width) for each in widths]
    while _total(widths) > width:
        with_slack = (index for index, each in enumerate(widths) if each > least[index])
        widths[max(with_slack, key=widths.__getitem__)] -= 1
    return widths


def _wrapped_row(row: list[str], widths: list[int]) -> str:
    cells = map(lines_of, row, widths)
    return "".join(_line(line, widths) for line in zip_longest(*cells, fillvalue=""))


def _as_list(table: Table, width: int) -> str:
    """One block for each row, with one line for each column."""
    header, *rows = table
    margin = max(map(len, header)) + len(_GAP)
    blocks = (
        "".join(wrap(cell, width, name.ljust(margin)) for name, cell in zip(header, row, strict=True)) for row in rows
    )
    return "\n".join(blocks)
