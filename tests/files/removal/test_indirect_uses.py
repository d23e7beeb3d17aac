"""The tool stays while something may reach it by a way that does not name it."""

import shutil

import pytest

from scripts.render_manifests import helm
from tests.objects import make_pod
from tests.support import podwright
from tests.support.removal import DOCKERFILE, EXEC, NATIVE, URL, pod, remove
from tests.support.repository import write
from webhook.documents.dump import to_yaml

PAIR = "--dockerfile=orders/Dockerfile", "--image=orders"
VERSION = "grpc_health_probe --version\n"


def is_left(folder, files, steps="", *arguments):
    write(folder, {"orders/Dockerfile": DOCKERFILE + steps, "p.yaml": pod("orders", NATIVE)} | files)
    code, statuses, _ = remove(folder, ".", *arguments)
    assert (code, statuses["orders/Dockerfile"]) in ((1, "in-use"), (0, "removable"))
    return bool(code)


@pytest.mark.parametrize(
    ("stages", "left"),
    [
        ("FROM base AS shop\nFROM base AS orders\n", True),
        ("FROM base AS cart\nFROM cart\n", True),
        ("FROM go AS build\nFROM go\nFROM base\nCOPY --from=build /a /a\nCOPY --from=2 /b /b\n", False),
    ],
)
def test_another_stage_may_be_another_image(tmp_path, stages, left):
    dockerfile = DOCKERFILE.replace("debian", "debian AS base") + stages
    assert is_left(tmp_path, {"orders/Dockerfile": dockerfile, "q.yaml": pod("cart", EXEC)}, "", *PAIR) == left


@pytest.mark.parametrize(
    ("field", "entry", "left"),
    [
        ("initContainers", {"image": "orders"}, True),
        ("containers", {"image": "orders", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}, True),
        ("volumes", {"image": {"reference": "orders"}}, True),
        ("containers", {"image": "orders"}, False),
    ],
)
def test_an_image_may_supply_the_tool_to_its_pod(tmp_path, field, entry, left):
    shared = make_pod(container={"image": "cart"})
    shared["spec"].setdefault(field, []).append({"name": "other", **entry})
    assert is_left(tmp_path, {"q.yaml": to_yaml([shared])}, "", *PAIR) == left


@pytest.mark.parametrize(
    ("name", "first", "left"),
    [("changes", "#!/bin/sh", True), ("a.lock", "#!/bin/sh", True), ("changes", "1.0", False)],
)
def test_a_script_is_a_script_whatever_its_name(tmp_path, name, first, left):
    assert is_left(tmp_path, {name: f"{first}\ngrpc_health_probe -addr=:1\n"}) == left


@pytest.mark.parametrize(
    ("steps", "files", "left"),
    [
        ("RUN make verify", {"Makefile": f"verify:\n\t{VERSION}"}, True),
        ('CMD ["/a.sh"]', {"a.sh": ". /b.sh", "b.sh": ". /a.sh; . /c.sh", "c.sh": VERSION}, True),
        ('CMD ["/a.sh"]', {"a.sh": "for f in /lib/*.sh; do . $f; done", "lib/c.sh": VERSION}, True),
        ("RUN run-parts /init.d", {"init.d/c.sh": VERSION}, True),
        ("COPY README.md a.sh /", {"README.md": "make", "a.sh": "# make", "Makefile": f"v:\n\t{VERSION}"}, False),
    ],
)
def test_a_version_check_blocks_if_a_build_or_container_reaches_it(tmp_path, steps, files, left):
    assert is_left(tmp_path, files, f"{steps}\n") == left


@pytest.mark.parametrize(
    ("command", "script", "left"),
    [
        (["$(PROBE)", "-addr=:80"], "", True),
        (["sh", "-c", 'cd / && timeout 5 "${CHECK}" -addr=:80'], "", True),
        (["sh", "-c", "/hc.sh && /other.sh"], "true", True),
        (["$(KNOWN)", "http://localhost"], "", False),
        (["sh", "-c", "redis-cli -p $PORT ping"], "", False),
        (["/hc.sh"], "exec /opt/base/check.sh", True),
        (["/hc.sh"], 'out=$("$CHECK")', True),
        (["/hc.sh"], '. "$(dirname "$0")/absent.sh"', True),
        (["/hc.sh"], '. "$(dirname "$0")/lib.sh"\nC=curl\nif [ -f /tmp/up ]; then $C $URL >/dev/null 2>&1; fi', False),
    ],
)
def test_a_probe_whose_program_is_not_seen_blocks(tmp_path, command, script, left):
    probes = {"livenessProbe": {"exec": {"command": command}}, "env": [{"name": "KNOWN", "value": "curl"}]}
    files = {"p.yaml": pod("orders", probes), "orders/hc.sh": script, "orders/lib.sh": "/hc.sh"}
    assert is_left(tmp_path, files, "COPY *.sh /\n") == left


@pytest.mark.parametrize(
    ("name", "code", "left"),
    [
        ("hc.py", 'import subprocess\nsubprocess.run(["/opt/check.sh", "-q"])', True),
        ("hc.py", "import os  # it's short\nos.system('cd / && sh check.sh')", True),
        ("hc.js", 'require("child_process").execSync(`/opt/base/up`)', True),
        ("hc.rb", "exit %x(/opt/check.sh).empty?", True),
        ("health", '#!/usr/bin/env python3\nimport os\nos.execv("/opt/up", ["up"])', True),
        ("health", '#!/usr/bin/ruby\nexit system "/opt/check.sh"', True),
        ("health", '#!/usr/bin/env python3\nconnection.request("GET",\n    "/ready")', False),
        ("hc.py", 'import subprocess\nsubprocess.run(["/lib.sh", "http://localhost/health"])', False),
        ("hc.py", 'connection.request("GET", "/health")', False),
    ],
)
def test_a_script_in_another_language_may_start_an_unread_one(tmp_path, name, code, left):
    probes = {"livenessProbe": {"exec": {"command": [f"/{name}"]}}}
    files = {"p.yaml": pod("orders", probes), f"orders/{name}": code, "orders/lib.sh": "true"}
    assert is_left(tmp_path, files, "COPY . /\n") == left


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(("script", "left"), [(VERSION, True), (f"# {VERSION}", False)])
def test_a_version_check_in_a_charts_script_blocks(tmp_path, monkeypatch, packed, script, left):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    chart = {
        "c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n",
        "c/files/start.sh": script,
        "c/templates/pod.yaml": pod("orders", {"command": ["sh", "-c", '{{ .Files.Get "files/start.sh" | trim }}']}),
    }
    write(tmp_path, chart)
    if packed:
        shutil.make_archive(tmp_path / "c", "gztar", tmp_path, "c")
        shutil.rmtree(tmp_path / "c")
    assert is_left(tmp_path, {}) == left


@pytest.mark.parametrize(
    ("steps", "files", "left"),
    [
        ("ARG SERVICE=orders\nCOPY bin/$SERVICE /app\n", {}, True),
        ("ARG SERVICE=orders\nCOPY bin/$SERVICE /app\n", {"cart/Dockerfile": "FROM debian\n"}, False),
        ("ARG TARGETARCH APP_VERSION=1\nCOPY bin/$TARGETARCH /app\n", {}, False),
    ],
)
def test_an_argument_may_make_another_image(tmp_path, steps, files, left):
    assert is_left(tmp_path, files | {"q.yaml": pod("cart", EXEC)}, steps, *PAIR) == left


@pytest.mark.parametrize(
    ("name", "text", "left"),
    [
        ("Makefile", "cart:\n\tdocker build --build-arg BASE=corp/orders:1 cart\n", True),
        ("build.sh", 'docker build --build-arg=BASE="$1" cart\n', True),
        ("build.sh", "docker build --build-arg BASE cart\n", True),
        ("compose.yaml", "services:\n  cart:\n    build:\n      args:\n        BASE: orders\n", True),
        ("docker-bake.hcl", 'target "cart" {\n  args = { BASE = "corp/orders" }\n}\n', True),
        ("build.sh", "docker build --build-arg BASE=alpine --build-arg TAG=$1 cart\n", False),
    ],
)
def test_a_build_argument_may_change_a_base(tmp_path, name, text, left):
    files = {"cart/Dockerfile": "ARG BASE=debian TAG=1\nFROM $BASE:$TAG\n", "q.yaml": pod("cart", EXEC), name: text}
    assert is_left(tmp_path, files, "", *PAIR) == left


def test_no_step_hides_a_dockerfile_that_installs_the_tool(tmp_path):
    write(tmp_path, {"Dockerfile": DOCKERFILE + "LABEL probe=grpc_health_probe\n"})
    said = podwright("remove-binary", ".", cwd=tmp_path).stderr
    assert "not edited: 1 place below still runs" in said and "names the tool but does not install it" in said
    assert "podwright: ignore" in said and "--ignore" not in said


def test_the_step_to_take_by_hand_is_printed_once(tmp_path):
    write(tmp_path, {"Dockerfile": f"FROM debian\nADD {URL} /new/grpc_health_probe\nRUN cp /new/* /bin\n"})
    said = podwright("remove-binary", ".", "--assume-unused", cwd=tmp_path).stderr
    assert said.lower().count("take the tool out") == said.count("Next: take the tool out") == 1
