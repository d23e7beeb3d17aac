"""The `podwright` command."""

import re
import sys
from typing import Annotated

import typer

from webhook.cli import audit, certs, completion, demo, doctor, meter, migrate, preview, remove_binary, serve, zones
from webhook.cli.examples import epilog
from webhook.cli.failure import guarded, run_and_exit
from webhook.cli.idle_flags import WarningCommand
from webhook.reports.terminal import emit

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    epilog=epilog("podwright"),
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    serve.serve,
    meter.meter,
    demo.demo,
    certs.certs,
    preview.preview,
    migrate.migrate,
    remove_binary.remove_binary,
    audit.audit,
    zones.zones,
    doctor.doctor,
    completion.completion,
):
    name = command.__name__.replace("_", "-")
    app.command(name, cls=WarningCommand, epilog=epilog(name))(guarded(command))


def _show_version(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:  # not while Tab completes the line
        from importlib.metadata import version

        emit(f"podwright {version('podwright')}\n")
        raise typer.Exit


@app.callback()
def podwright(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Tell every pod where it runs, and move grpc_health_probe to native gRPC probes.

    Exit status: 0 clean, 1 findings, 2 error.
    """


def main(arguments: list[str] | None = None) -> None:
    if completion.prepare_to_complete():
        app([], prog_name="podwright")  # not guarded, since fish takes exit 1 to mean "offer files"
    given = sys.argv[1:] if arguments is None else arguments
    words: list[str] = []
    for word in given:
        if re.match(r"-[fnlo]=", word):  # kubectl takes -o=json, where click would make the = part of the value
            words += word.split("=", 1)
        else:
            words.append(word)
    run_and_exit(lambda: app(words))


def post_render() -> None:
    """The filter as a program that needs no arguments, which is what Helm wants."""
    main(["migrate", "-f", "-", *sys.argv[1:]])
