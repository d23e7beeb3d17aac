"""The binary goes only on a sign that its own image's manifests, and the scripts that they run, were seen."""

import pytest

from scripts.render_manifests import helm
from tests.objects import PLAIN, exec_probe
from tests.support import podwright
from tests.support.removal import CLEAN, DOCKERFILE, NATIVE, pod, remove
from tests.support.repository import write
from webhook.files.removal.scripts import was_read
from webhook.files.sources.files import InputFile

CHART = "apiVersion: v2\nname: c\nversion: 1.0.0\n"
SCRIPT = {"livenessProbe": {"exec": {"command": ["sh", "-c", "/opt/live.sh --quick"]}}}


@pytest.mark.parametrize(
    ("dockerfile", "files", "status"),
    [
        ("orders/Dockerfile", {"p.yaml": pod("nginx")}, "unknown"),
        ("orders/Dockerfile", {"p.yaml": pod("$IMAGE")}, "unknown"),
        ("orders/Dockerfile", {"p.yaml": pod("corp/orders:1")}, "removable"),
        ("order_book/src/Dockerfile", {"p.yaml": pod("order-book")}, "removable"),
        ("orders.Dockerfile", {"p.yaml": pod("orders")}, "removable"),
        ("orders/Dockerfile", {"p.yaml": pod("shop", NATIVE)}, "unknown"),
        (
            "orders/Dockerfile",
            {"p.yaml": pod("shop", NATIVE), "orders/go.mod": "module a.example/b/shop/v2\n"},
            "removable",
        ),
        ("orders/Dockerfile", {"p.yaml": pod("orders", SCRIPT)}, "in-use"),
        ("orders/Dockerfile", {"p.yaml": pod("orders"), "q.yaml": pod("redis", SCRIPT)}, "removable"),
        ("orders/Dockerfile", {"c/Chart.yaml": CHART, "c/templates/p.yaml": pod("orders", NATIVE)}, "removable"),
        ("orders/Dockerfile", {"c/Chart.yaml": CHART, "c/templates/p.yaml": pod("nginx")}, "unknown"),
        ("orders/Dockerfile", {"c/Chart.yaml": CHART, "c/templates/p.yaml": "{{ fail `no` }}"}, "unknown"),
    ],
)
def test_what_is_evidence(tmp_path, monkeypatch, dockerfile, files, status):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    write(tmp_path, files | {dockerfile: DOCKERFILE})
    assert remove(tmp_path, ".")[:2] == (int(status != "removable"), {dockerfile: status})


def test_a_named_image_needs_a_workload_of_its_own(tmp_path):
    pair = "--dockerfile=Dockerfile", "--image=orders"
    write(tmp_path, {"Dockerfile": DOCKERFILE, "p.yaml": pod("shop", NATIVE), "ci.yaml": "image: orders\n"})
    assert remove(tmp_path, ".", *pair)[1] == {"Dockerfile": "unknown"}
    write(tmp_path, {"q.yaml": pod("orders")})
    assert remove(tmp_path, ".", *pair)[1] == {"Dockerfile": "removable"}


def test_vouching_stands_in_for_evidence_only(tmp_path):
    write(tmp_path, {"Dockerfile": DOCKERFILE})
    result = podwright("remove-binary", ".", "--assume-unused", cwd=tmp_path)
    assert result.returncode == 0 and "only because of --assume-unused" in result.stderr
    assert "Other repositories were not seen" in result.stderr
    write(tmp_path, {"wait.sh": "grpc_health_probe -addr=:1\n"})
    assert remove(tmp_path, ".", "--assume-unused")[1] == {"Dockerfile": "in-use"}
    assert remove(tmp_path, "Dockerfile", "absent.yaml", "--assume-unused")[1] == {"Dockerfile": "unknown"}


@pytest.mark.parametrize(
    ("steps", "script", "read"),
    [
        ("COPY bin/live.sh /opt/", "/opt/live.sh", True),
        ("COPY --chmod=755 bin/live.sh \\\n  /opt/live.sh", "/opt/live.sh", True),
        ('COPY ["bin/live.sh", "/opt/"]', "/opt/live.sh", True),
        ("COPY orders/bin/*.sh /opt/", "/opt/live.sh", True),
        ("WORKDIR /opt\nCOPY . .", "/opt/bin/live.sh", True),
        ("WORKDIR /opt\nADD bin .", "./live.sh", True),
        ("COPY bin /usr/local/bin", "live.sh", True),
        ("COPY . /opt", "/opt/live.sh", False),
        ("COPY bin/live.sh /srv/", "/opt/live.sh", False),
        ("COPY other/live.sh /opt/", "/opt/live.sh", False),
        ("COPY --from=base bin/live.sh /opt/", "/opt/live.sh", False),
        ("COPY bin/live.sh /opt/\nFROM base", "/opt/live.sh", False),
        ("# COPY bin/live.sh /opt/", "/opt/live.sh", False),
    ],
)
def test_a_script_was_read_if_the_dockerfile_puts_it_where_it_runs(tmp_path, steps, script, read):
    write(tmp_path, {"orders/Dockerfile": f"FROM debian\n{steps}\n", "orders/bin/live.sh": "true"})
    found = InputFile(tmp_path / "orders/bin/live.sh", named=False)
    assert was_read(script, [found], [InputFile(tmp_path / "orders/Dockerfile")]) == read


def test_a_script_must_come_from_its_own_images_dockerfile_or_be_named(tmp_path):
    copying = "COPY live.sh /opt/\n"
    write(tmp_path, {"p.yaml": pod("orders", SCRIPT), "orders/Dockerfile": DOCKERFILE})
    write(tmp_path, {"web/Dockerfile": CLEAN + copying, "web/live.sh": "true"})
    assert remove(tmp_path, ".")[0] == 1
    assert remove(tmp_path, ".", "web/live.sh")[0] == 0
    write(tmp_path, {"orders/Dockerfile": DOCKERFILE + copying, "orders/live.sh": "true"})
    assert remove(tmp_path, ".")[0] == 0


@pytest.mark.parametrize(("image", "status"), [("shop", "unknown"), ("orders-server", "removable")])
def test_one_probe_does_not_speak_for_several_folders(tmp_path, image, status):
    write(tmp_path, {"server/Dockerfile": DOCKERFILE, "catalog/Dockerfile": DOCKERFILE, "p.yaml": pod(image, NATIVE)})
    assert remove(tmp_path, ".")[1] == {"server/Dockerfile": status, "catalog/Dockerfile": "unknown"}


@pytest.mark.parametrize(
    "container",
    [{"readinessProbe": exec_probe(PLAIN)}, {"lifecycle": {"preStop": exec_probe(PLAIN)}}, SCRIPT],
    ids=["probe", "hook", "script"],
)
def test_an_image_that_only_a_values_file_deploys_is_seen(tmp_path, monkeypatch, container):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    chart = {
        "c/Chart.yaml": CHART,
        "c/templates/p.yaml": pod("IMAGE", container).replace("IMAGE", "{{ .Values.image }}"),
        "c/values.yaml": "image: shop\n",
        "c/values-orders.yaml": "image: orders\n",
    }
    write(tmp_path, chart | {"orders/Dockerfile": DOCKERFILE, "job.yaml": pod("orders")})
    pair = "--dockerfile=orders/Dockerfile", "--image=orders"
    assert remove(tmp_path, ".", *pair)[1] == {"orders/Dockerfile": "in-use"}
