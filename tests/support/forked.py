"""Running the command in a fork of a process that has imported it, since the imports take most of a short run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from webhook.cli.main import main

_LAZY_IMPORTS = (
    "audit.formats",
    "audit.from_files",
    "kube.client.cluster",
    "core.install.views",
    "audit.preview.run",
    "files.removal.run",
    "zones.report.emit",
)

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, *(f"webhook.{name}" for name in _LAZY_IMPORTS)])


def run(command, *, input, text, env, timeout, cwd="."):
    """As `subprocess.run` with captured output. `command` is podwright's arguments."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, *outputs = streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        stdin.write_bytes(input.encode() if text else input)
        child = _context.Process(target=_become_podwright, args=(command, streams, env, Path(cwd).absolute()))
        child.start()
        try:
            child.join(timeout)
            if child.exitcode is None:
                raise subprocess.TimeoutExpired(command, timeout)
        finally:
            child.kill()
        captured = [each.read_text() if text else each.read_bytes() for each in outputs]
        return subprocess.CompletedProcess(command, child.exitcode, *captured)


def _become_podwright(arguments, streams, environment, folder):
    for descriptor, file in enumerate(streams):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = os.fdopen(0)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = ["podwright", *arguments]
    main()
