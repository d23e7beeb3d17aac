"""The `podwright` command."""

import sys
from typing import Annotated

import typer

from webhook.cli import certs, demo, doctor, serve
from webhook.cli.console import say
from webhook.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (serve.serve, demo.demo, certs.certs, doctor.doctor):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"podwright {version('podwright')}")
        raise typer.Exit


@app.callback()
def podwright(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Tell every pod where it runs, and move grpc_health_probe to native gRPC probes.

    Exit status: 0 clean, 1 findings, 2 error.
    """


def main() -> None:
    try:
        app()
    except UserError as error:
        say(f"error: {error}")
        sys.exit(2)
