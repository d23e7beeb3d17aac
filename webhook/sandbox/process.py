"""Child processes that never outlive us, and waiting for them."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from webhook.errors import UserError
from webhook.reaper import start_reaper

T = TypeVar("T")

_ports_given: set[int] = set()


def free_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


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
        self.start()

    def start(self) -> None:
        # A session of its own keeps Ctrl-C from reaching it before we have shut down in order.
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        self._reaper = start_reaper(self.child.pid)

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            last_line = (self.log.read_text(errors="replace").strip().splitlines() or ["no output"])[-1]
            raise UserError(f"{self.log.stem} exited with status {self.child.returncode}: {last_line}")

    def kill(self) -> None:
        self._reaper.kill()
        self._reaper.communicate()
        self.child.kill()
        self.child.wait()
