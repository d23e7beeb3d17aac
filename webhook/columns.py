"""Aligned columns, as kubectl prints them: nothing wrapped or cut, so that grep and copy work."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from webhook.errors import printable


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    table = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return "".join(
        "   ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        + "\n"
        for row in table
    )
