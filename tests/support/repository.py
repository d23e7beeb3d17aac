"""Writing a repository's files, and migrating them."""

import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def run(*command, home, check=True, **options):
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(home), "KUBECONFIG": "/dev/null"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=check, **options)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
