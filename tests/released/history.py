"""The releases. Each is a commit, and has a folder here that `capture` wrote."""

import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT

COMMITS = {"b479d8d": "0.1.0", "3e74e15": "0.1.0", "6d391ec": "0.2.0"}
RECORDS = {commit: Path(__file__).parent / commit for commit in COMMITS}


def check_out(commit, folder):
    parts = "webhook", "manifests", "integrations", "pyproject.toml", ".pre-commit-hooks.yaml"
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit, *parts], capture_output=True)
    if archive.returncode:  # a shallow clone, or a source archive
        pytest.skip(f"this needs the git history; try git fetch --unshallow: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
