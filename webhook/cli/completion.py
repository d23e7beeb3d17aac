import os
from typing import Annotated, Literal

from typer import Argument
from typer.completion import completion_init, get_completion_script  # type: ignore[attr-defined]

from webhook.reports.terminal import emit

_VARIABLE = "_PODWRIGHT_COMPLETE"


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Argument(help="Your shell.")]) -> None:
    """Print a script that makes Tab complete commands and flags."""
    emit(get_completion_script(prog_name="podwright", complete_var=_VARIABLE, shell=shell) + "\n")


def prepare_to_complete() -> bool:
    """Whether that script started this process, to ask for completions."""
    if asked := bool(os.environ.get(_VARIABLE)):
        completion_init()
    return asked
