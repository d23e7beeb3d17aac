"""--dockerfile and --image, and images that are built on one another."""

import pytest

from tests.support import podwright
from tests.support.removal import DOCKERFILE, EXEC, NATIVE, pod, remove
from tests.support.repository import write
from webhook.files.removal.repository import Repository
from webhook.files.sources.files import InputFile

MONOREPO = {f"{name}/Dockerfile": DOCKERFILE for name in "abc"} | {
    "a.yaml": pod("a", NATIVE),
    "b.yaml": pod("b", NATIVE),
    "c.yaml": pod("c", EXEC),
}


def pairs(*names):
    return [word for name in names for word in (f"--dockerfile={name}/Dockerfile", f"--image={name}")]


def test_each_pair_is_judged_by_its_own_image(tmp_path):
    write(tmp_path, MONOREPO)
    code, statuses, [use] = remove(tmp_path, ".", *pairs("a", "c", "b"))
    assert (code, list(statuses.values()), use["image"]) == (1, ["removable", "removable", "in-use"], "c")


def test_a_dockerfile_of_two_images_needs_both_to_be_free(tmp_path):
    write(tmp_path, MONOREPO)
    assert remove(tmp_path, ".", "--dockerfile=a/Dockerfile", "--image=c", *pairs("a"))[1]["a/Dockerfile"] == "in-use"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*pairs("a"), "--dockerfile=b/Dockerfile"], "one --image for each"),
        (["--dockerfile=a", "--image=a"], "is not a file"),
        (["--dockerfile=a/Dockerfile", "--image=$IMAGE"], "not the name of an image"),
        ([*pairs("a"), "--dockerfile=c/Dockerfile", "--image=cc"], "the closest: c"),
    ],
)
def test_a_bad_pair_edits_nothing(tmp_path, arguments, cause):
    write(tmp_path, MONOREPO)
    result = podwright("remove-binary", "--write", ".", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and cause in result.stderr
    assert (tmp_path / "a/Dockerfile").read_text() == DOCKERFILE


@pytest.mark.parametrize(
    ("name", "text", "mentioned", "built_on"),
    [
        ("values.yaml", "repository: corp/orders\n", True, False),
        ("pod.JSON", '{"image": "orders:1"}', True, False),
        ("kustomization.yml", "newName: orders\n", True, False),
        ("values.yaml", "image: pre-orders\n", False, False),
        ("values.yaml", "image: orders-db\n", False, False),
        ("values.yaml", "image: orders/db\n", False, False),
        ("values.yaml", "image: db\nname: orders\n", False, False),
        ("notes.txt", "image: orders\nFROM orders\n", False, False),
        ("Containerfile", "FROM go\n from --platform=arm64 corp/orders:1 AS a\n", False, True),
        ("Dockerfile", 'ARG A=reg\nARG B="$A/orders:1"\nFROM ${B}\n', False, True),
        ("Dockerfile", "ARG B\nFROM \\\n $B\n", False, True),
        ("Dockerfile", "FROM ${B:-orders}\n", False, True),
        ("Dockerfile.j2", "FROM {{ base }}\n", False, True),
        ("Dockerfile", "FROM go\nCOPY --from=orders /bin /bin\n", False, True),
        ("Dockerfile", "ARG B=debian\nFROM $B AS orders\nFROM $REG/go:${V%.*}\nFROM orders\n", False, False),
        ("dockerfile.py", "from . import orders\n", False, False),
        ("Dockerfile", "FROM orders-base\n# FROM orders\n", False, False),
    ],
)
def test_what_a_repository_tells_about_a_named_image(tmp_path, name, text, mentioned, built_on):
    write(tmp_path, {name: text})
    repository = Repository({"orders"})
    repository.add(InputFile(tmp_path / name, named=False))
    assert ("orders" in repository.mentioned, bool(repository.built_on("own", {"orders"}))) == (mentioned, built_on)


@pytest.mark.parametrize(("base", "status"), [("corp/a:1", "in-use"), ("${BASE}", "in-use"), ("debian", "removable")])
def test_a_base_image_answers_for_the_uses_of_other_images(tmp_path, base, status):
    write(tmp_path, MONOREPO | {"c/Dockerfile": f"FROM {base}\n"})
    assert remove(tmp_path, ".", *pairs("a"))[1]["a/Dockerfile"] == status


@pytest.mark.parametrize(
    ("source", "status"),
    [("corp/a:1", "in-use"), ("corp/b:1", "removable"), ("ghcr.io/grpc-ecosystem/grpc-health-probe:v1", "removable")],
)
def test_an_image_keeps_the_tool_while_another_copies_it_from_there(tmp_path, source, status):
    write(tmp_path, MONOREPO | {"c/Dockerfile": f"FROM debian\nCOPY --from={source} /bin/grpc_health_probe /bin/\n"})
    assert remove(tmp_path, ".", *pairs("a"))[1]["a/Dockerfile"] == status


def test_an_image_and_the_one_that_copies_from_it_go_together(tmp_path):
    copier = "FROM debian\nCOPY --from=a /bin/grpc_health_probe /bin/\n"
    write(tmp_path, {"a/Dockerfile": DOCKERFILE, "b/Dockerfile": copier, "a.yaml": pod("a"), "b.yaml": pod("b")})
    assert remove(tmp_path, ".")[0] == 0
