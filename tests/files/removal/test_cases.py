"""Small repositories, taken through `migrate --write` and then `remove-binary --write`."""

import shutil
from pathlib import Path

import pytest

from scripts.render_manifests import helm
from tests.support import podwright
from tests.support.dockerfiles import GET, MODULE, TOOL, read
from tests.support.removal import remove

CASES, DOCKERFILES = Path(__file__).parent / "cases", Path(__file__).parents[1] / "dockerfile/dockerfiles"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_BIN", str(helm()))

    def copy_case(case):
        folder = shutil.copytree(CASES / case, tmp_path / "checkout")
        return folder / "shop" if (folder / "shop").is_dir() else folder

    return copy_case


@pytest.mark.parametrize(
    ("case", "statuses", "said"),
    [
        ("unrelated-manifest", {"Dockerfile": "unknown"}, "found no manifest"),
        ("unrelated-probe", {"Dockerfile": "unknown"}, "found no manifest"),
        ("script-of-the-same-name", {"orders/Dockerfile": "in-use"}, "was not seen"),
        ("not-a-use", {"Dockerfile": "removed"}, "No Dockerfile here"),
        ("remote-base", {"Dockerfile": "unknown"}, "platform/bases//grpc-service"),
        ("line-separator", {"app/Dockerfile": "unknown", "base/Dockerfile": "in-use"}, "may copy the tool"),
        ("target-stage", {"Dockerfile": "by-hand"}, "the stage health, which Makefile builds"),
        ("compose-other-image", {"Dockerfile": "removed"}, "No Dockerfile here"),
        ("terraform-template", {"Dockerfile": "in-use"}, "grpc: {port: 9000}"),
    ],
)
def test_what_is_removed(copy, case, statuses, said):
    folder = copy(case)
    assert podwright("migrate", "--write", ".", cwd=folder).returncode == 0
    assert remove(folder, ".", "--write")[1] == statuses
    assert said in podwright("remove-binary", ".", cwd=folder).stderr
    for dockerfile, status in statuses.items():
        assert ("grpc_health_probe" in (folder / dockerfile).read_text()) == (status != "removed")


def test_a_gate_does_not_pass_an_unread_chart_that_names_the_tool(copy):
    def gates(*flags):
        commands = ["migrate", "--check", "."], ["audit", "-f", "."]
        return [podwright(*each, *flags, cwd=folder).returncode for each in commands]

    folder = copy("unread-chart")
    assert gates() == gates("--ignore-external") == [2, 2]
    assert gates("--ignore=chart") == [0, 0]
    template = folder / "chart/templates/d.yaml"
    template.write_text(
        template.read_text().replace('"/bin/grpc_health_probe"', '"/bin/other"') + "# grpc_health_probe\n"
    )
    assert gates() == [0, 0]


def test_an_empty_label_stops_no_migration(copy):
    folder = copy("empty-label")
    assert "Probes migrated: 2 (files: 2). Kept: 0." in podwright("migrate", "--write", ".", cwd=folder).stderr
    assert "version:\n" in (folder / "deployment.yaml").read_text()


def test_a_config_map_that_binds_loopback_keeps_the_probe(copy):
    folder = copy("loopback-in-configmap")
    assert "kept (loopback-bind)" in podwright("migrate", ".", cwd=folder).stderr
    assert "loopback-bind" in podwright("audit", "-f", ".", cwd=folder).stdout


def test_no_secret_shows(copy):
    folder = copy("secrets")
    for command in ["migrate"], ["remove-binary"], ["audit", "-osarif", "-f"]:
        result = podwright(*command, ".", cwd=folder)
        assert "fetch.sh" in (said := result.stdout + result.stderr) and "MADE_UP" not in said


@pytest.mark.parametrize("name", ["comments", "go-env-path", "go-list-version", "tar-into-bin", "vendored-mv"])
def test_an_ordinary_form_is_edited(tmp_path, name):
    text = read(tmp_path, (DOCKERFILES / f"{name}.Dockerfile").read_bytes()).edit.text
    assert "grpc" not in text and "#" not in text and text.endswith('COPY server /srv/server\nCMD ["/srv/server"]\n')


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        (f"RUN go get -u {MODULE}\n", ""),
        (f"RUN go install {MODULE} && make\n", "RUN make\n"),
        ("RUN apk add --no-cache --repository https://example.com/edge grpc-health-probe\n", ""),
        (
            "RUN apk add --no-cache -X http://a.example/e jq grpc-health-probe\n",
            "RUN apk add --no-cache -X http://a.example/e jq\n",
        ),
        ("COPY . /a/\nRUN chmod +x /a/grpc_health_probe && mv /a/grpc_health_probe /bin/\n", "COPY . /a/\n"),
        (f"RUN << EOF\n{GET}\nchmod +x {TOOL}\nEOF\n", ""),
        (f"COPY << EOF /etc/a\nFROM b\nEOF\nRUN {GET}\n", "COPY << EOF /etc/a\nFROM b\nEOF\n"),
    ],
)
def test_further_forms(tmp_path, steps, left):
    assert read(tmp_path, f"FROM golang\n{steps}COPY a /a\n").edit.text == f"FROM golang\n{left}COPY a /a\n"


@pytest.mark.parametrize(
    "text",
    [
        (DOCKERFILES / "test-stage.Dockerfile").read_text(),
        f"FROM alpine AS t\nRUN make\nFROM t AS get\nRUN {GET}\nFROM alpine\nCOPY --from=get {TOOL} /bin/\nCMD a\n",
    ],
)
def test_a_stage_that_runs_tests_is_still_built(tmp_path, text):
    dockerfile = read(tmp_path, text)
    assert not dockerfile.edit and "would no longer run" in dockerfile.obstacle.cause
