"""Each shell, set up as `completion --help` says, with Tab pressed on a real terminal."""

import os
import pty
import select
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from tests.support import podwright
from webhook.cli.examples import EXAMPLES

START = {"bash": "bash --norc -i", "zsh": "zsh -f -i", "fish": "fish --no-config -i"}
SETUP = dict(zip(START, EXAMPLES["completion"].values(), strict=True))
SETUP["zsh"] = f"autoload compinit; compinit -D -u; {SETUP['zsh']}"
TYPED = {"remove-b": "remove-binary", "doctor --req": "doctor --request-timeout", "audit -o sar": "audit -o sarif"}

# Completions come from the real command. The finished line is only recorded.
RECORDER = f"""#!/bin/sh
if [ -n "$_PODWRIGHT_COMPLETE" ] || [ "$1" = completion ]; then
  exec {shlex.quote(sys.executable)} -c 'import sys; sys.argv[0] = "podwright"; import webhook.__main__' "$@"
fi
echo "$*" >>lines
"""


def type_into(shell, lines, home):
    """All that the terminal showed."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "vt100"}
    command = ["setsid", "--ctty", *START[shell].split()]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=home, env=environment) as process:
        os.write(ours, "".join(f"{line}\n" for line in [*lines, "exit"]).encode())
        shown, deadline = b"", time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            if select.select([ours], [], [], 0.1)[0]:
                shown += os.read(ours, 65536)
        process.kill()
    os.close(ours)
    os.close(theirs)
    return shown.decode(errors="replace")


@pytest.mark.parametrize("shell", START)
def test_tab_completes_commands_flags_and_choices(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/podwright").write_text(RECORDER)
    (tmp_path / "bin/podwright").chmod(0o755)
    (tmp_path / "orders.yaml").touch()
    typed = TYPED | {"migrate -f ord": "migrate -f orders.yaml"}
    shown = type_into(shell, [SETUP[shell], *(f"podwright {start}\t" for start in typed)], tmp_path)
    assert (tmp_path / "lines").read_text().splitlines() == list(typed.values()), shown
    assert "error" not in shown


def test_another_shell_is_refused():
    result = podwright("completion", "csh")
    assert (result.returncode, result.stdout) == (2, "") and "bash" in result.stderr
