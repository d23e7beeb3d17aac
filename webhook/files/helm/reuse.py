"""`helm upgrade --reuse-values` keeps the values of the installed release, so their exec probe outlives an edit."""

import re
from contextlib import suppress

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.helm.chart import Chart, ChartFile
from webhook.files.helm.render import leaves

_PROBE = re.compile(r"probe|liveness|readiness|startup|health", re.IGNORECASE)


def reuse_warning(values: ChartFile) -> str:
    return (
        f"{values.file.name}: warning: if a release was installed while this file held an exec probe, "
        "`helm upgrade --reuse-values` brings that probe back, and it fails without the binary. "
        "Upgrade with --reset-then-reuse-values or --reset-values instead, and pass your values files again"
    )


def values_with_native_probes(chart: Chart) -> list[ChartFile]:
    """Once they are migrated, nothing else shows that they held an exec probe."""
    return [each for each in chart.files if each.is_values and _holds_native_probe(chart, each)]


def _holds_native_probe(chart: Chart, values: ChartFile) -> bool:
    with suppress(FileError):  # a render reports it
        documents = parse("", values.file.text) if "grpc" in values.file.text else []
        for path, _ in (leaf for document in documents for leaf in leaves(document.data)):
            if len(path) > 2 and path[-2:] == ("grpc", "port"):
                printed_whole = re.compile(rf"\.{re.escape(str(path[-3]))}\b(?!\.)")
                if _PROBE.search(str(path[:-2])) or any(
                    "Probe:" in each.file.text and printed_whole.search(each.file.text) for each in chart.templates
                ):
                    return True
    return False
