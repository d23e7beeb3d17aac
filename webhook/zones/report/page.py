"""`zones -o html`: one file that loads nothing else and runs no script."""

from importlib.resources import files

import jinja2

from webhook.kube.provenance import Provenance
from webhook.zones.report import drawing, summary
from webhook.zones.report.model import Reading


def render_page(reading: Reading, provenance: Provenance) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        reading=reading, provenance=provenance, summary=summary, drawing=drawing
    )
