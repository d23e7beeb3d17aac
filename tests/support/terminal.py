"""Running the real command on a real pseudo-terminal."""

import os
import subprocess
import termios
from contextlib import suppress

from webhook.demo.process import podwright_command


def on_terminal(*arguments, width=80, stream="stdout", kubeconfig="/nonexistent", variables=None, **options):
    """What the terminal gets from that stream. The other one is thrown away."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, width))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")}
    env |= {"KUBECONFIG": str(kubeconfig), "TERM": "xterm", **(variables or {})}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | {stream: theirs}
    shown = b""
    with subprocess.Popen([*podwright_command(), *map(str, arguments)], env=env, **streams, **options):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")
