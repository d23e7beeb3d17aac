"""A later release may add to what an earlier one offered, and never drop from it."""

import pytest

from tests.released import live, surface
from tests.released.history import RECORDS


def dropped(kind, today):
    released = {name: (folder / f"{kind.__name__}.txt").read_text().splitlines() for name, folder in RECORDS.items()}
    assert all(released.values())
    return [f"{name}: {line}" for name, lines in released.items() for line in lines if line not in today]


@pytest.fixture(scope="module")
def populated(plane):
    return live.start(plane)


@pytest.mark.parametrize("kind", surface.KINDS)
def test_nothing_is_dropped(kind):
    assert dropped(kind, kind()) == []


@pytest.mark.parametrize("kind", live.KINDS)
def test_nothing_is_dropped_in_a_cluster(populated, kind):
    assert dropped(kind, kind(populated)) == []
