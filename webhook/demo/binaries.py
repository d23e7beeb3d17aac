"""Fetching programs from conda-forge into the user's cache."""

import asyncio
import fcntl
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from webhook.errors import UserError

DEFAULT_VERSION = "1.34"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "podwright")


def control_plane_binaries(version: str | None = None) -> Path:
    """KUBEBUILDER_ASSETS stands in for the default version, never for one that was asked for."""
    if version is None and (assets := os.environ.get("KUBEBUILDER_ASSETS")):
        if missing := [program for program in PROGRAMS if not Path(assets, program).is_file()]:
            raise UserError(f"KUBEBUILDER_ASSETS ({assets}) lacks {', '.join(missing)}; unset it to download them")
        return Path(assets).absolute()
    version = version or DEFAULT_VERSION
    return fetch(f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd >=3.4")


def fetch(*specs: str) -> Path:
    """The bin directory of an environment that holds the packages."""
    prefix = cache_directory() / "-".join(re.findall(r"[a-z]+|\d+(?:\.\d+)*", " ".join(specs)))
    complete = prefix / "complete"
    if not complete.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{prefix}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another process may be fetching the same
            if not complete.exists():
                _download(prefix, specs)
                complete.touch()
    return prefix / "bin"


def _download(prefix: Path, specs: tuple[str, ...]) -> None:
    if importlib.util.find_spec("rattler") is None:
        raise UserError("downloading Kubernetes needs py-rattler: install the `demo` extra, or set KUBEBUILDER_ASSETS")
    print(f"Fetching {', '.join(specs)} from conda-forge into {prefix}", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    # In a process of its own, because rattler's threads can crash the interpreter as it exits.
    command = [sys.executable, "-m", __name__, str(prefix), *specs]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise UserError(f"cannot fetch from conda-forge: {' '.join(result.stdout.split())}")


async def _install(prefix: str, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    print(f"Downloading {sum(record.size or 0 for record in records) >> 20} MiB", file=sys.stderr, flush=True)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    except BaseException as failure:
        print(failure, flush=True)
        os._exit(1)
    os._exit(0)
