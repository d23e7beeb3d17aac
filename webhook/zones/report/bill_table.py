"""The bill for a terminal."""

from collections.abc import Iterable, Sequence

from webhook.reports.layout import GAP, columns, stdout_width, wrap, wrap_command
from webhook.zones.report import bill_words
from webhook.zones.report.advice import some_of
from webhook.zones.report.amounts import BILLED_DAYS, duration, gigabytes, money
from webhook.zones.report.bill import Bill


def bill_sections(bill: Bill) -> list[str]:
    sections = [_totals(bill), _services(bill), _remainders(bill)] if bill.services else []
    return [each for each in (*sections, _unseen(bill)) if each]


def prose(lines: Iterable[str], margin: str = "") -> str:
    return "".join(wrap(line, stdout_width(), margin, hang=2) for line in lines)


def service_columns(header: Sequence[str], names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A name that does not fit gets a line of its own, as in df, so that the table stays a table."""
    taken = sum(GAP + max(map(len, column)) for column in zip(header[1:], *rows, strict=True))
    room = (stdout_width() or 0) - taken
    if room < len(header[0]):
        return columns(header, ((name, *row) for name, row in zip(names, rows, strict=True)))
    cells = ((name if len(name) <= room else " ", *row) for name, row in zip(names, rows, strict=True))
    first, *lines = columns(header, cells).splitlines(keepends=True)
    return first + "".join(
        line if len(name) <= room else f"{name}\n{line}" for name, line in zip(names, lines, strict=True)
    )


def _totals(bill: Bill) -> str:
    header, price = ["CROSSES ZONES", "GB A DAY"], bill.price
    rows = []
    for each in bill_words.totals(bill):
        costs = [] if price is None else [money(each.size, price), money(each.size, price, BILLED_DAYS)]
        rows.append([each.name, gigabytes(each.size), *costs, each.basis])
    if price is None:
        priced = "Add --price to see what it costs."
    else:
        header += ["COST A DAY", f"IN {BILLED_DAYS} DAYS"]
        priced = f"Each GB that crosses is counted once, at {price:g}."
    basis = (
        f"A day is extrapolated from {bill_words.measured_time(bill)} of counts. "
        "The worked-out figures spread the same traffic over today's servers."
    )
    return columns([*header, "BASIS"], rows) + prose([f"{basis} {priced}"])


def _services(bill: Bill) -> str:
    header, price = ["SERVICE", "OVER", "NOW", "NO ROUTING", "GUARDED", "TO SAVE"], bill.price
    names, rows, idle = [], [], []
    for each in bill.services:
        per_day, name = each.per_day, bill.reading.name_of(each)
        if not each.measurement or not each.measurement.bytes():
            idle.append(name)
            continue
        sizes = per_day.now, per_day.without_routing, per_day.when_guarded, per_day.would_save
        costs = [] if price is None else [money(per_day.would_save, price, BILLED_DAYS)]
        cells = [*map(gigabytes, sizes), *costs]
        names.append(name)
        rows.append([duration(each.measurement.seconds), *(cells if each.measurement.sizes() else ["?"] * len(cells))])
    legend = "OVER: how long it was measured. NOW to TO SAVE: GB a day that cross zones."
    if price is not None:
        header.append("WORTH")
        legend += f" WORTH: that saving in {BILLED_DAYS} days."
    table = service_columns(header, names, rows) + prose([legend]) if rows else ""
    return table + prose([f"No traffic was seen for {some_of(idle)}."] if idle else [])


def _remainders(bill: Bill) -> str:
    lines = [
        f"{each.name}: {gigabytes(each.size)} GB a day ({each.services}). {each.cure}"
        for each in bill_words.remainders(bill)
    ]
    return "Hints alone do not move:\n" + prose(lines, "  ") if lines else ""


def _unseen(bill: Bill) -> str:
    text = "".join(
        prose([each.text], "  ") + (each.command and wrap_command(each.command, stdout_width(), "    "))
        for each in bill.unseen
    )
    text += prose(filter(None, [bill_words.unknown_zone(bill)]), "  ")
    return text and f"Not counted:\n{text}"
