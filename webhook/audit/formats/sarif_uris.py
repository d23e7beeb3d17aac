"""The URIs of SARIF's physical locations. Code scanning reads them from the repository's root."""

import os
from pathlib import Path
from urllib.parse import quote

from webhook.files.sources.files import STDIN_NAME
from webhook.kube.workloads import Owner


def file_uri(name: str) -> str:
    """The same wherever the audit runs and however the path is spelt. Only a file with no root stays absolute."""
    if name == STDIN_NAME:
        return quote(name)
    if os.path.isfile(chart := f"{name}/Chart.yaml"):  # noqa: PTH113 - never raises
        name = chart  # of a chart that does not render: an alert cannot show a folder
    here = Path.cwd()
    as_given = Path(os.path.abspath(name))  # noqa: PTH100 - unlike resolve, it follows no link
    resolved = Path(os.path.realpath(name))  # code scanning cannot show a file through a symbolic link
    for root in filter(None, (_repository(here), _repository(resolved), _repository(as_given), here)):
        for file in resolved, as_given:
            if file.is_relative_to(root):
                return quote(file.relative_to(root).as_posix(), errors="surrogateescape")
    return as_given.as_uri()


def object_uri(server: str, owner: Owner) -> str:
    """A live object has no file, but one result without a path gets the whole upload refused."""
    _, _, address = server.rpartition("://")
    parts = "cluster", address.replace(":", "_").replace("/", "_"), *owner.identity
    return "/".join(quote(part, safe="") for part in parts if part)


def _repository(path: Path) -> Path | None:
    return next((up for up in (path, *path.parents) if os.path.exists(up / ".git")), None)  # noqa: PTH110 - never raises
