import itertools
import logging
import sys
from typing import Annotated, Any, Literal

from typer import Argument, Option

from webhook import progress
from webhook.cli.options import (
    AllNamespaces,
    AsGroups,
    AsUser,
    Connection,
    Context,
    Files,
    Kubeconfig,
    Namespace,
    RequestTimeout,
)
from webhook.errors import UserError
from webhook.reports.terminal import emit, say

_HIGHEST_PRICE = 1_000_000_000  # so that no cost overflows
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def zones(
    service: Annotated[str | None, Argument(help="A Service. Default: all in the namespace.")] = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Annotated[Literal["table", "wide", "json", "html"], Option("--output", "-o", help="The format.")] = "table",
    clients: Annotated[str | None, Option(metavar="SELECTOR", help="Take these pods as the clients.")] = None,
    clients_namespace: Annotated[
        str | None, Option(metavar="A,B,...", help="Where those pods are. Default: as -n or -A.")
    ] = None,
    max_load: Annotated[
        float | None,
        Option(metavar="N", help="A guarded server's most load, in even shares. Default: the install's, or 1.5."),
    ] = None,
    price: Annotated[
        float | None,
        Option(metavar="N", help="Of one GB that crosses zones, counted once. AWS bills 0.01 on each side, so 0.02."),
    ] = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Show every change, until Ctrl-C.")] = False,
    emit_services: Annotated[bool, Option("--emit-services", help="Print one Service per zone.")] = False,
    files: Files = None,
    zone_names: Annotated[str | None, Option("--zones", metavar="A,B,...", help="The zones, for -f.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Show how much traffic crosses zones, today and when guarded."""
    service = service and service.rpartition("/")[2]
    if price is not None and not 0 <= price <= _HIGHEST_PRICE:
        raise UserError(f"--price must be from 0 to {_HIGHEST_PRICE:,}, not {price:g}")
    if files or zone_names is not None:
        if not (files and zone_names is not None and emit_services) or watch:
            raise UserError("to read files, pass all of -f, --zones and --emit-services, and not --watch")
        _emit_from_files(files, namespace, service, zone_names, output)
        return

    from webhook.kube.provenance import Provenance
    from webhook.kube.selectors import parse_selector
    from webhook.zones.report.bill import Bill
    from webhook.zones.report.bill_words import why_no_price
    from webhook.zones.report.formats import render
    from webhook.zones.report.model import Question
    from webhook.zones.report.reader import TrafficReader
    from webhook.zones.rules.settings import parse_namespaces

    if watch and emit_services:
        raise UserError("--watch and --emit-services exclude each other")
    if watch and output == "html":
        raise UserError("--watch and -o html exclude each other")
    if max_load is not None and not 1 <= max_load <= 100:
        raise UserError(f"--max-load must be from 1 to 100, not {max_load:g}")
    clients = None if emit_services else clients
    parse_selector(clients)
    clients_namespaces = parse_namespaces(clients_namespace or "") if clients else ()
    cluster = Connection(kubeconfig, context, as_user, as_groups, request_timeout).open()
    logging.disable()  # the reader reports a broken watch in its own words
    scope = None if all_namespaces else namespace or cluster.namespace
    question = Question(scope, service, clients, clients_namespaces, max_load, price)
    reader = TrafficReader(cluster, question, say)
    with progress.shown():
        first = reader.once()
    if not first.services:
        say(f"There are no Services in {scope or 'the cluster'}.")
    if emit_services:
        from webhook.zones.report.emit import emit_from_cluster

        _print_services(emit_from_cluster(cluster, first, reader.services, say), output)
        return

    if warning := why_no_price(Bill(first)):
        say(f"warning: {warning}")
    shown, provenance = None, Provenance.of(cluster)
    readings = itertools.chain([first], reader.watch()) if watch else [first]
    for reading in readings:
        text = render(reading, provenance, output, one_line=watch)  # with the first date, which is no change
        if text != shown:
            if watch and output != "json":
                if sys.stdout.isatty():
                    emit(_CLEAR_SCREEN)
                elif shown is not None:
                    emit("\n")
            emit(render(reading, provenance.renewed(), output, one_line=watch))
            shown = text


def _emit_from_files(
    files: list[str], namespace: str | None, service: str | None, zone_names: str, output: str
) -> None:
    from webhook.files.sources.reading import read_inputs
    from webhook.zones.report.emit import emit_from_files, parse_zones

    wanted, inputs = parse_zones(zone_names), read_inputs(files)
    if inputs.errors:  # what is printed gets committed, so it must be whole
        raise inputs.errors[0]
    _print_services(emit_from_files(inputs, namespace, service, wanted, say), output)


def _print_services(services: list[dict[str, Any]], output: str) -> None:
    from webhook.documents.dump import to_json, to_yaml

    emit(to_json({"apiVersion": "v1", "kind": "List", "items": services}) if output == "json" else to_yaml(services))
