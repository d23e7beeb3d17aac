from functools import cache

import pytest

from tests.released.history import check_out


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """Gives the folder with a release's code and chart."""
    return cache(lambda commit: check_out(commit, tmp_path_factory.mktemp(commit)))


@pytest.fixture(autouse=True)
def quick_starts(monkeypatch):
    monkeypatch.setenv("PODWRIGHT_TEST_FORK", "1")
