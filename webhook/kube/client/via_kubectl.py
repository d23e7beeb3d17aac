"""Requests through `kubectl proxy`, so that plugins, OIDC and proxies are kubectl's own."""

import os
import re
import socket
import subprocess
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

import urllib3
from urllib3.connection import HTTPConnection

from webhook.kube.client.errors import ClusterError
from webhook.kube.client.kubeconfig import POOL_SIZE, Context, Overrides
from webhook.kube.client.reaper import start_reaper

LOGIN_SECONDS = 600
_STDERR = 2
_LONGEST_PARENT = 75  # a socket's whole path may have about 100 bytes
_READY = b"Starting to serve on"
_KUBECTL_LOG_LINE = re.compile(rb"^[IWE]\d{4} [\d:.]+ +\d+ \w+\.go:\d+\].*\n", re.MULTILINE)


class ViaKubectl:
    def __init__(
        self, kubectl: str, files: list[Path], context: Context, overrides: Overrides, *, unattended: bool
    ) -> None:
        self.server: str = context.cluster.fields["server"]
        # Whoever can open the socket has the credentials, so it lies in a folder that only we can enter.
        parent = None if len(tempfile.gettempdir()) <= _LONGEST_PARENT else "/tmp"
        self._folder = tempfile.TemporaryDirectory(prefix="podwright-", dir=parent)
        address = f"{self._folder.name}/socket"
        self._command = [
            *(kubectl, "proxy", f"--context={context.name}", f"--unix-socket={address}"),
            "--append-server-path",
            "--disable-filter",  # it guards against browsers, and would refuse a pod named exec
            *overrides.as_flags(),
        ]
        if len(files) == 1:  # kubectl would split KUBECONFIG at a colon in the name
            self._command.append(f"--kubeconfig={files[0]}")
        self._kubeconfig, self._context = os.pathsep.join(map(str, files)), context.name
        self._unattended, self._may_log_in = unattended, "exec" in context.user.fields and not unattended
        self._login_seconds = LOGIN_SECONDS if self._may_log_in and overrides.timeout is None else 0
        self._pool = _pool_at(address)
        self._starting = threading.Lock()

    def start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            env={**os.environ, "KUBECONFIG": self._kubeconfig},
            stdin=None if self._may_log_in else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if self._may_log_in and os.isatty(_STDERR) else subprocess.PIPE,
            start_new_session=self._unattended,  # so that it outlasts the drain that follows a Ctrl-C
            bufsize=0,
        )
        # From the start, since gcloud's kubectl logs in before it listens.
        relay = threading.Thread(target=_relay, args=[self._process.stderr], daemon=True)
        relay.start()
        self._stop = weakref.finalize(self, _stop, start_reaper(self._process.pid), self._process, relay)
        if not any(_READY in line for line in self._process.stdout or ()):
            self._stop()
            raise ClusterError(f"{self._command[0]} cannot use the context {self._context}")

    def request(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        with self._starting:
            if self._process.poll() is not None:
                self._stop()
                self.start()
        response = self._pool.urlopen(
            method, target, body, headers, timeout=timeout + self._login_seconds, preload_content=False
        )
        # The API server's failures are JSON. In plain text, kubectl says why it got no answer.
        if response.status == 500 and response.headers.get("Content-Type", "").startswith("text/plain"):
            raise ConnectionError(" ".join(response.data.decode(errors="replace").split()))
        self._login_seconds = 0
        return response

    def drop_connections(self) -> None:
        """kubectl looks after those that cross the network."""


def _pool_at(address: str) -> urllib3.HTTPConnectionPool:
    class Connection(HTTPConnection):
        def connect(self) -> None:
            self.sock = socket.socket(socket.AF_UNIX)
            self.sock.connect(address)

    pool = urllib3.HTTPConnectionPool("localhost", maxsize=POOL_SIZE, retries=False)
    pool.ConnectionCls = Connection
    return pool


def _relay(output: IO[bytes] | None) -> None:
    """Shows a plugin's prompts as they come. What kubectl logs reaches the caller as an error anyway."""
    if output is None:
        return
    for chunk in iter(lambda: output.read(65536), b""):
        with suppress(OSError):  # kubectl would block if nobody read on
            os.write(_STDERR, _KUBECTL_LOG_LINE.sub(b"", chunk))


def _stop(reaper: "subprocess.Popen[bytes]", kubectl: "subprocess.Popen[bytes]", relay: threading.Thread) -> None:
    for process in (reaper, kubectl):
        process.kill()
        process.wait()
    relay.join(timeout=1)  # for their last words
