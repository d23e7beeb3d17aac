from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support import Space
from tests.support.controllers import Rig
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import CANARY_NAMESPACE, LocalInstall
from webhook.demo.story import add_nodes

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")

CLUSTER_FIXTURES = {"install", "plane", "bare_plane"}


def pytest_itemcollected(item):
    if CLUSTER_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.cluster)


@pytest.fixture(scope="session")
def install():
    """A shared control plane with three zones and podwright. Tests keep to namespaces of their own."""
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        install = LocalInstall(plane).start()
        plane.kubectl("label", "namespace", CANARY_NAMESPACE, f"{names.PROBES}=declared")  # for hand-made reviews
        yield install


@pytest.fixture
def space(install):
    return Space(install.plane)


@pytest.fixture(scope="module")
def plane():
    """A control plane without podwright, for one file to do with as it likes."""
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        yield plane


@pytest.fixture(scope="session")
def bare_plane():
    """A shared control plane without podwright, for controllers that run in the test's process."""
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        yield plane


@pytest.fixture
def rig(bare_plane):
    with ExitStack() as stack:
        yield (rig := Rig(bare_plane, stack))
    rig.label({names.ENABLED: None})  # or the next test's controllers would serve it too
