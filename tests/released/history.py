"""The releases. Each is a commit, and has a folder here that `capture` wrote."""

import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from webhook.releases import Release

COMMITS = {"b479d8d": Release.FIRST_0_1, "3e74e15": Release.SECOND_0_1}
RECORDS = {commit: Path(__file__).parent / commit for commit in COMMITS}


def check_out(commit, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit, "webhook", "manifests"], capture_output=True)
    if archive.returncode:  # a shallow clone, or a source archive
        pytest.skip(f"this needs the git history; try git fetch --unshallow: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
