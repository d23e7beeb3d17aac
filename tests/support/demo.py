"""`podwright demo --keep`, as a user runs it."""

import os
import signal
import subprocess
from contextlib import contextmanager

from webhook.demo.process import podwright_command, wait_for


def processes_using(folder):
    listing = subprocess.run(["ps", "-ww", "-eo", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if str(folder) in line]


@contextmanager
def running_demo(folder, ending):
    """Yields the lines that it printed, up to `export`. Once it has got the signal `ending`, nothing may be left."""
    own_kubeconfig = folder / "users-own"
    environment = {**os.environ, "TMPDIR": str(folder), "KUBECONFIG": str(own_kubeconfig)}
    command = [*podwright_command(), "demo", "--keep"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            lines = []
            for line in demo.stdout:
                lines.append(line.rstrip())
                if line.startswith("export"):
                    break
            assert len(processes_using(folder)) == 5
            yield lines
        finally:
            demo.send_signal(ending)
    wait_for("the processes to end", lambda: not processes_using(folder), 10)
    assert not own_kubeconfig.exists()
    assert ending == signal.SIGKILL or not list(folder.iterdir())
