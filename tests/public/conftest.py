"""Checks against other projects' files, which are not part of this repository. See docs/contributing/development.md."""

import os
from pathlib import Path

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def public():
    folder = Path(os.environ.get("PODWRIGHT_PUBLIC") or ROOT.parent / "shared/public").resolve()
    assert folder.is_dir(), "set PODWRIGHT_PUBLIC to the folder with manifests/, migrations/ and schemas/"
    return folder
