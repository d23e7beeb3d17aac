import pytest

from tests.e2e.node import lab_control_plane, start_node
from tests.e2e.release import OWN, Release
from tests.support import Space


@pytest.fixture(scope="session")
def release():
    with lab_control_plane() as plane:
        start_node(plane)
        plane.add_namespace(OWN, {"pod-security.kubernetes.io/enforce": "restricted"})
        release = Release(plane)
        release.install()
        yield release


@pytest.fixture
def new_space(release):
    spaces = []

    def make(labels=None):
        spaces.append(Space(release.plane, labels))
        return spaces[-1]

    yield make
    # Captured, so it shows only when the test fails.
    print(release.kubectl("get", "pods", "-A", "-o", "wide").stdout)
    ours = "app.kubernetes.io/name in (podwright, podwright-meter)"
    print(release.kubectl("logs", "-l", ours, "--tail=25", check=False).stdout)
    for space in spaces:
        space.kubectl("delete", "deployments,statefulsets,pods", "--all", "--force", "--grace-period=0", "--wait=false")


@pytest.fixture
def space(new_space):
    return new_space()
