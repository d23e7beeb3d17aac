"""`zones -o html`: one file that loads nothing else and runs no script.

With measurements it opens with the bill (bill.html), for readers who do not know Kubernetes. Then each Service has a
flow diagram: its clients' zones on the left, its servers' zones on the right, and ribbons between.
"""

from collections import defaultdict
from importlib.resources import files
from typing import NamedTuple

import jinja2

from webhook.kube.provenance import Provenance
from webhook.zones.report import amounts, bill_words, summary
from webhook.zones.report.bill import Bill
from webhook.zones.report.estimate import Estimate
from webhook.zones.report.model import Reading

WIDTH, LEFT, RIGHT, BAR = 520, 128, 372, 7
_HEIGHT_PER_ZONE, _GAP, _MARGIN = 30, 14, 4
_LEAST_ROW = 30  # room for a label of two lines


class Bar(NamedTuple):
    zone: str
    share: float
    top: float
    height: float

    @property
    def middle(self) -> float:
        return round(self.top + self.height / 2, 1)


class Ribbon(NamedTuple):
    client: str
    server: str
    share: float
    outline: str  # an SVG path

    @property
    def kind(self) -> str:
        return "unknown" if not (self.client and self.server) else "stays" if self.client == self.server else "crosses"


class Drawing(NamedTuple):
    height: float
    clients: list[Bar]
    servers: list[Bar]
    ribbons: list[Ribbon]


def render_page(reading: Reading, provenance: Provenance) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files(__package__).joinpath(name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(amounts=amounts, bill_words=bill_words, summary=summary, draw=draw)
    environment.globals.update(WIDTH=WIDTH, LEFT=LEFT, RIGHT=RIGHT, BAR=BAR, DAYS=amounts.BILLED_DAYS)
    return environment.get_template("page.html").render(reading=reading, provenance=provenance, bill=Bill(reading))


def draw(estimate: Estimate) -> Drawing:
    """Both sides have a row for every zone, so traffic that stays in its zone runs straight across."""
    zones = sorted({*estimate.loads, *(zone for ends in estimate.flows for zone in ends)})
    sent, received = dict.fromkeys(zones, 0.0), dict.fromkeys(zones, 0.0)
    for (client, server), share in estimate.flows.items():
        sent[client] += share
        received[server] += share
    scale, top = _HEIGHT_PER_ZONE * len(zones), float(_MARGIN)
    clients: dict[str, Bar] = {}
    servers: dict[str, Bar] = {}
    for zone in zones:
        row = max(_LEAST_ROW, sent[zone] * scale, received[zone] * scale)
        for bars, share in (clients, sent[zone]), (servers, received[zone]):
            bars[zone] = Bar(zone, share, round(top + (row - share * scale) / 2, 1), round(share * scale, 1))
        top += row + _GAP
    ribbons: list[Ribbon] = []
    left_used: dict[str, float] = defaultdict(float)
    right_used: dict[str, float] = defaultdict(float)
    for (client, server), share in sorted(estimate.flows.items()):
        start, end = clients[client].top + left_used[client], servers[server].top + right_used[server]
        ribbons.append(Ribbon(client, server, share, _outline(start, end, share * scale)))
        left_used[client] += share * scale
        right_used[server] += share * scale
    ribbons.sort(key=lambda ribbon: ribbon.kind == "crosses")  # on top
    return Drawing(round(top - _GAP + _MARGIN, 1), list(clients.values()), list(servers.values()), ribbons)


def _outline(start: float, end: float, thickness: float) -> str:
    left, middle = LEFT + BAR, (LEFT + BAR + RIGHT) / 2
    low_start, low_end = start + thickness, end + thickness
    return (
        f"M{left} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {RIGHT} {end:.1f}"
        f"V{low_end:.1f}C{middle} {low_end:.1f} {middle} {low_start:.1f} {left} {low_start:.1f}Z"
    )
