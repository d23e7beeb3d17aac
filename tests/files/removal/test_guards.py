"""What keeps `remove-binary --write` from editing a Dockerfile."""

import pytest

from tests.objects import make_pod
from tests.support import Space
from tests.support.removal import BUILDS_APP, CLEAN, DOCKERFILE, NATIVE, remove
from tests.support.repository import write
from webhook.documents.dump import to_yaml

FREE = {**BUILDS_APP, "Dockerfile": DOCKERFILE, "pod.yaml": to_yaml([make_pod(container=NATIVE)])}


def test_with_nothing_in_the_way_it_is_edited(tmp_path):
    write(tmp_path, FREE)
    assert remove(tmp_path, ".", "--write") == (0, {"Dockerfile": "removed"}, [])
    assert (tmp_path / "Dockerfile").read_text() == CLEAN


@pytest.mark.parametrize(
    "content",
    [b"apiVersion: v1\nkind: Pod\nspec: {containers: [", "kind: Pod\n".encode("utf-16")[:-1], None],
    ids=["broken YAML", "broken text", "absent"],
)
def test_a_file_that_cannot_be_read_blocks_the_edit(tmp_path, content):
    write(tmp_path, FREE)
    if content:
        (tmp_path / "other.yaml").write_bytes(content)
    assert remove(tmp_path, *FREE, "other.yaml", "--write") == (2, {"Dockerfile": "unknown"}, [])
    assert (tmp_path / "Dockerfile").read_text() == DOCKERFILE


def test_an_archive_that_cannot_be_searched_blocks_the_edit(tmp_path):
    write(tmp_path, FREE | {"c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n", "c/charts/s-1.0.0.tgz": ""})
    (tmp_path / "c/charts/s-1.0.0.tgz").write_bytes(b"\x1f\x8b\x08\0\0\0\0\0\0\3")
    assert remove(tmp_path, ".", "--write")[1] == {"Dockerfile": "unknown"}
    assert (tmp_path / "Dockerfile").read_text() == DOCKERFILE


def test_only_the_chosen_dockerfile_is_edited(tmp_path):
    write(tmp_path, FREE | {"other/Dockerfile": DOCKERFILE})
    statuses = remove(tmp_path, ".", "--write", "--dockerfile=Dockerfile", "--image=app")[1]
    assert statuses == {"Dockerfile": "removed", "other/Dockerfile": "not-chosen"}
    assert (tmp_path / "other/Dockerfile").read_text() == DOCKERFILE


def test_a_tool_that_is_renamed_is_left_to_its_owner(tmp_path):
    renamed = DOCKERFILE + "RUN cp /bin/grpc_health_probe /bin/check || true\n"
    write(tmp_path, FREE | {"Dockerfile": renamed})
    assert remove(tmp_path, ".", "--write")[:2] == (1, {"Dockerfile": "by-hand"})
    assert (tmp_path / "Dockerfile").read_text() == renamed


def test_a_dockerfile_that_cannot_be_written_is_not_called_removed(tmp_path):
    write(tmp_path, FREE)
    (tmp_path / "Dockerfile").chmod(0o444)
    assert remove(tmp_path, ".", "--write") == (2, {"Dockerfile": "removable"}, [])
    assert (tmp_path / "Dockerfile").read_text() == DOCKERFILE


def test_a_pod_that_has_finished_is_no_use(tmp_path, space):
    arguments = "Dockerfile", *space.as_member(), "--assume-unused"

    def status():
        return remove(tmp_path, *arguments, kubeconfig=space.plane.kubeconfig)[1]["Dockerfile"]

    write(tmp_path, FREE)
    space.create(make_pod())
    assert status() == "in-use"
    space.cluster.merge(space.url("pods", "app") + "/status", {"status": {"phase": "Succeeded"}})
    assert status() == "removable"


def test_a_use_in_another_namespace_counts_if_the_user_may_read_it(tmp_path, space):
    def ask(*flags):
        return remove(tmp_path, "Dockerfile", *flags, "--assume-unused", kubeconfig=space.plane.kubeconfig)

    write(tmp_path, FREE)
    other = Space(space.plane)
    other.create(make_pod())
    _, statuses, uses = ask("-n", space.name)
    assert statuses == {"Dockerfile": "in-use"}
    assert f"{other.name}/Pod/app" in [use["object"] for use in uses]
    assert ask(*space.as_member())[1] == {"Dockerfile": "removable"}
