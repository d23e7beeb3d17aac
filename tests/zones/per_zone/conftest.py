import pytest

from tests.support import Space


@pytest.fixture
def space(plane):
    """Its Services go afterwards, so that the next test's controller has only its own."""
    space = Space(plane)
    yield space
    space.kubectl("delete", "services", "--all", "--wait=false")  # a test may leave a finalizer
