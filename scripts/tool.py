"""Programs from conda-forge for checks and releases. `python -m scripts.tool NAME` prints where one is."""

import re
import sys
from pathlib import Path

from webhook.demo.binaries import fetch
from webhook.errors import UserError

ROOT = Path(__file__).parent.parent
PACKAGES = {
    "actionlint": "actionlint 1.7.*",
    "cosign": "cosign 3.0.*",
    "crane": "crane 0.21.*",
    "helm": "kubernetes-helm 4.*",
    "shellcheck": "shellcheck 0.11.*",
    "syft": "syft 1.*",
}


def default_base() -> str:
    found = re.search(r"(?m)^ARG BASE=(\S+)", (ROOT / "Dockerfile").read_text())
    if not found:
        raise UserError("the Dockerfile has no `ARG BASE=...`")
    return found[1]


def image_python_version() -> str:
    found = re.search(r"python:(3\.\d+)", default_base())
    if not found:
        raise UserError(f"the Dockerfile's base, {default_base()}, names no Python version")
    return found[1]


def tool(name: str) -> Path:
    """`python` is the version that the Dockerfile uses by default."""
    return fetch(f"python {image_python_version()}.*" if name == "python" else PACKAGES[name]) / name


if __name__ == "__main__":
    try:
        print(tool(sys.argv[1]).resolve())
    except UserError as error:
        sys.exit(f"error: {error}")
