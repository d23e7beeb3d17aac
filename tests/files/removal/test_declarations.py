"""Each Dockerfile is judged by the images that the repository builds from it."""

import json

import pytest

from scripts.render_manifests import helm
from tests.support import podwright
from tests.support.removal import CLEAN, DOCKERFILE, EXEC, NATIVE, pod, remove
from tests.support.repository import write

TWO_IMAGES = {"one/Dockerfile": DOCKERFILE, "two/cart.Dockerfile": DOCKERFILE}
TWO_IMAGES |= {"orders.yaml": pod("corp/orders:1", NATIVE), "cart.yaml": pod("corp/cart:1", EXEC)}
ORDERS = {"orders/Dockerfile": DOCKERFILE, "p.yaml": pod("corp/orders:1", NATIVE)}
SKAFFOLD = "apiVersion: skaffold/v3\nkind: Config\nbuild: {artifacts: [{image: orders, context: one}]}\n"
ACTION = "{uses: docker/build-push-action@v6, with: {file: one/Dockerfile, tags: 'ghcr.io/a/${{ env.NAME }}:${{ a }}'}}"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("skaffold.yaml", SKAFFOLD),
        ("compose.yaml", "services:\n  orders: {build: ./one}\n"),
        (
            "ci/compose.yml",
            "services:\n  a: {image: '${R}/orders:1', build: {context: .., dockerfile: one/Dockerfile}}",
        ),
        ("docker-bake.hcl", 'target "a" {\n  context = "one"\n  tags = ["${R}/orders:${TAG}"]\n}\n'),
        ("docker-bake.json", json.dumps({"target": {"a": {"context": "one", "tags": ["orders"]}}})),
        (
            "Makefile",
            "IMG ?= $(REG)/orders\nall:\r\n\tdocker build --pull \\\r\n\t  -t $(IMG):$(shell git rev) one\r\n",
        ),
        ("build.sh", "docker build -t orders --target without-grpc-health-probe one\n"),
        ("one/Makefile", "all:\n\t$(DOCKER) buildx build --platform a,b --tag=orders .\n"),
        ("hack/build.sh", 'cd one && podman build -t "$REG/orders:$1" . && echo\n'),
        (".github/workflows/a.yml", "jobs:\n  a:\n    steps:\n    - run: docker build -f one/Dockerfile -t orders .\n"),
        (".github/workflows/b.yml", f"env:\n  NAME: orders\njobs: {{a: {{steps: [{ACTION}]}}}}\n"),
    ],
)
def test_one_image_goes_while_another_needs_the_tool(tmp_path, file, text):
    write(tmp_path, TWO_IMAGES | {file: text})
    assert remove(tmp_path, ".")[1] == {"one/Dockerfile": "removable", "two/cart.Dockerfile": "in-use"}


@pytest.mark.parametrize(
    "commands",
    [
        "# docker build -t orders one",
        "docker build -t test one",
        "docker build -t orders one; docker build -t $(OTHER) one",
        "docker build -t orders -t cart one",
    ],
)
def test_a_use_holds_back_a_dockerfile_that_may_build_its_image(tmp_path, commands):
    write(tmp_path, TWO_IMAGES | {"Makefile": f"all:\n\t{commands}\n"})
    assert remove(tmp_path, ".", "--assume-unused")[1]["one/Dockerfile"] == "in-use"


@pytest.mark.parametrize(
    ("image", "status"), [("corp/worker", "in-use"), ("worker", "in-use"), ("openfga/openfga", "removable")]
)
def test_an_image_with_no_known_build_may_be_ours_unless_it_is_someone_elses(tmp_path, image, status):
    write(tmp_path, ORDERS | {"Makefile": "all:\n\tdocker build -t orders orders\n", "w.yaml": pod(image, EXEC)})
    assert remove(tmp_path, ".")[1] == {"orders/Dockerfile": status}


def test_a_base_image_answers_for_the_images_built_on_it(tmp_path):
    write(tmp_path, TWO_IMAGES | {"skaffold.yaml": SKAFFOLD, "two/cart.Dockerfile": "ARG BASE=alpine\nFROM $BASE\n"})
    assert remove(tmp_path, ".")[1] == {"one/Dockerfile": "in-use"}


def test_it_ends_with_a_row_for_each_image(tmp_path):
    write(tmp_path, TWO_IMAGES | {"skaffold.yaml": SKAFFOLD})
    rows = podwright("remove-binary", "--write", ".", cwd=tmp_path).stderr.splitlines()[-2:]
    assert [" ".join(row.split()).partition(":")[0] for row in rows] == [
        "orders free one/Dockerfile build and ship the image",
        "cart blocked two/cart.Dockerfile end the use in cart.yaml",
    ]
    assert (tmp_path / "one/Dockerfile").read_text() == CLEAN


def release(chart, values):
    spec = {"chart": {"spec": {"chart": chart}}, "values": values}
    metadata = {"name": "orders-db", "namespace": "orders"}
    return {
        "r.json": json.dumps(
            {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": metadata, "spec": spec}
        )
    }


def application(**source):
    spec = {"source": {"repoURL": "https://git.example/deploy", **source}}
    return {"a.json": json.dumps({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": spec})}


def chart(dependency, values=""):
    listed = f"dependencies: [{{name: {dependency}, alias: other, version: 1.0.0, repository: 'https://a.example'}}]"
    return {"c/Chart.yaml": f"apiVersion: v2\nname: c\nversion: 1.0.0\n{listed}\n", "c/values.yaml": values}


REMOTE = {"base/kustomization.yaml": "resources: ['https://git.example/a/b//service?ref=1']\n"}


@pytest.mark.parametrize(
    ("files", "blocks"),
    [
        (release("app", {"image": {"repository": "corp/orders"}}), True),
        (release("orders", {}), True),
        (release("postgresql", {"auth": {"database": "orders"}}), False),
        (application(path="apps/orders"), True),
        (application(chart="app", helm={"values": "image:\n  repository: corp/orders\n"}), True),
        (application(chart="app", helm={"parameters": [{"name": "image.name", "value": "corp/orders"}]}), True),
        (application(path="x", kustomize={"images": ["app=corp/orders:2"]}), True),
        (application(path="orders"), True),
        (application(path="orders") | {"orders/q.yaml": pod("corp/orders:1")}, False),
        (application(path="orders", kustomize={"images": ["app=corp/orders:2"]}), True),
        (
            application(chart="app", helm={"valueFiles": ["$v/env/prod.yaml"]})
            | {"env/prod.yaml": "image: {repository: orders}"},
            True,
        ),
        (application(chart="redis"), False),
        (chart("orders"), True),
        (chart("app", "other: {image: 'corp/orders:1'}"), True),
        (chart("postgresql", "image: corp/orders\nother: {database: orders}"), False),
        (REMOTE | {"prod/kustomization.yaml": "resources: [../base]\nimages: [{name: a, newName: corp/orders}]"}, True),
        (REMOTE | {"prod/kustomization.yaml": "resources: [../p.yaml]\nimages: [{name: corp/orders}]"}, False),
    ],
)
def test_what_was_not_read_holds_back_only_the_images_that_it_may_deploy(tmp_path, monkeypatch, files, blocks):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    write(tmp_path, ORDERS | files)
    assert remove(tmp_path, ".")[:2] == (int(blocks), {"orders/Dockerfile": "unknown" if blocks else "removable"})
    assert not blocks or remove(tmp_path, ".", "--ignore-external")[0] == 0
