import pytest

from tests.support import Space
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError


@pytest.mark.cluster
def test_a_list_survives_an_expired_continue_token():
    with ControlPlane(control_plane_binaries(), ["--etcd-compaction-interval=1s", "--watch-cache=false"]) as plane:
        space = Space(plane)
        url = space.url("secrets")
        for index in range(5):
            space.create({"kind": "Secret", "metadata": {"name": f"s{index}"}})
        pages = plane.cluster.pages(url, {"limit": 2})
        first = next(pages)

        def expired():
            space.create({"kind": "ConfigMap", "metadata": {"generateName": "churn-"}})
            try:
                plane.cluster.send("GET", url, {"limit": 2, "continue": first["metadata"]["continue"]})
            except ApiError as error:
                return error.code == 410

        wait_for("etcd to compact", expired)
        names = [item["metadata"]["name"] for page in (first, *pages) for item in page["items"]]
        assert names == [f"s{index}" for index in range(5)]
