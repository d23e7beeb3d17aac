"""Child processes that never outlive us, and waiting for them."""

import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

from webhook.errors import UserError
from webhook.kube.client.reaper import start_reaper

T = TypeVar("T")

# Below the ports that the kernel gives to connections, one of which could take ours before a child binds it.
PORTS = range(20_000, 30_000)

_claims: list[socket.socket] = []


def free_port() -> int:
    """A TCP port that no other call returns, in any process, while this one lives. Its UDP twin holds the claim."""
    for port in random.SystemRandom().sample(PORTS, len(PORTS)):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise UserError(f"cannot listen on any port of 127.0.0.1 from {PORTS[0]} to {PORTS[-1]}")


def wait_for(what: str, check: Callable[[], T | None], seconds: float = 90) -> T:
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise UserError(f"gave up after {seconds:g} s waiting for {what}")
        time.sleep(0.1)
    return result


def podwright_command() -> list[str]:
    return [sys.executable, "-P", "-m", "webhook"]


class Process:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self.command, self.log = command, log

    def start(self) -> Self:
        # A session of its own keeps Ctrl-C from reaching it before we have shut down in order.
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        self._reaper = start_reaper(self.child.pid)
        return self

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            last_line = (self.log.read_text(errors="replace").strip().splitlines() or ["no output"])[-1]
            raise UserError(f"{self.log.stem} exited with status {self.child.returncode}: {last_line}")

    def kill(self) -> None:
        self._reaper.kill()
        self._reaper.communicate()
        self.child.kill()
        self.child.wait()
