"""Running the programs that a release needs."""

import subprocess
import sys
from pathlib import Path

from webhook.errors import UserError


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(purpose: str, *command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """The program's stdout. `purpose` completes "cannot ..." if it fails."""
    try:
        result = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise UserError(f"cannot {purpose}: {command[0]} is not installed") from None
    if result.returncode:
        raise UserError(f"cannot {purpose}: {result.stderr.strip() or result.stdout.strip()}")
    return result.stdout
