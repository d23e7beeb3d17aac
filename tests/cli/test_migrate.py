import json
import re
import shutil

import pytest
import yaml

from scripts.render_manifests import helm
from tests.support import ROOT, podwright
from tests.support.repository import BIN, run, write
from tests.support.samples import AFTER, BEFORE
from webhook.demo.binaries import control_plane_binaries


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_write_keeps_encoding_line_ends_mode_and_links(tmp_path, codec):
    before, after = (f"# café \u2013 1\n{text}".replace("\n", "\r\n").encode(codec) for text in (BEFORE, AFTER))
    (file := tmp_path / "real.txt").write_bytes(before)
    file.chmod(0o640)
    (link := tmp_path / "app.yaml").symlink_to(file)
    assert podwright("migrate", "-f", "-", stdin=before).stdout == after
    assert podwright("migrate", "--write", "-f", tmp_path).returncode == 0
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (after, 0o640, True)
    assert sorted(tmp_path.iterdir()) == [link, file]


def test_the_diff_applies_and_check_reports_it(tmp_path):
    write(tmp_path, {"app.yaml": BEFORE.rstrip()})
    result = podwright("migrate", "--check", "-f=app.yaml", cwd=tmp_path)
    assert result.returncode == 1 and "app:1" in result.stderr and "behind a service mesh" in result.stderr
    run("git", "apply", home=tmp_path, cwd=tmp_path, input=result.stdout)
    assert (tmp_path / "app.yaml").read_text() == AFTER.rstrip()
    assert podwright("migrate", "--check", "-f", tmp_path).returncode == 0


def test_one_broken_file_does_not_stop_the_others(tmp_path):
    write(tmp_path, {"a.yaml": "apiVersion: v1\n kind: Pod # grpc_health_probe", "b.yaml": BEFORE})
    result = podwright("migrate", "--write", "-f", ".", "-f", "absent.yaml", cwd=tmp_path)
    assert (
        result.returncode == 2
        and "a.yaml:2: not valid YAML" in result.stderr
        and "absent.yaml: No such" in result.stderr
    )
    assert (tmp_path / "b.yaml").read_text() == AFTER


def test_the_filter_loses_nothing_of_a_broken_stream():
    result = podwright("migrate", "-f", "-", stdin=BEFORE + "---\n[")
    assert (result.returncode, result.stdout) == (2, BEFORE + "---\n[")


def test_a_namespace_in_the_files_counts():
    stream = "kind: Namespace\nmetadata: {name: default, labels: {istio-injection: enabled}}\n---\n" + BEFORE
    result = podwright("migrate", "-f", "-", stdin=stream)
    assert result.stdout == stream and "service-mesh" in result.stderr


def test_terminal_escapes_in_a_file_stay_text():
    hostile = BEFORE.replace("name: app}", 'name: "\\e[2J"}').replace('51"]', '51", -tls]')
    for command in "migrate", "preview", "audit":
        result = podwright(command, "-f", "-", stdin=hostile)
        assert "\\x1b[2J" in result.stdout + result.stderr and "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize("major", [3, 4])
def test_real_helm_runs_the_filter(tmp_path, major):
    template = BEFORE.replace("app:1", "app:{{ .Chart.Version }}")
    write(
        tmp_path,
        {"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "chart/templates/app.yaml": template},
    )
    plugins = ["env", f"HELM_PLUGINS={ROOT / 'integrations'}"] if major == 4 else []
    renderer = "podwright" if major == 4 else "podwright-post-renderer"
    rendered = run(
        *plugins, helm(major), "template", tmp_path / "chart", "--post-renderer", renderer, home=tmp_path
    ).stdout
    assert yaml.safe_load(rendered)["spec"]["containers"][0]["readinessProbe"] == {"grpc": {"port": 50051}}
    advice = podwright(
        "migrate", "-f", "-", stdin=run(helm(major), "template", tmp_path / "chart", home=tmp_path).stdout
    )
    assert "shop/templates/app.yaml: Pod/app" in advice.stderr and "on the chart's folder" in advice.stderr
    assert "50051" not in advice.stderr


def test_helm_4_can_run_the_filter_and_leave_helm_3_its_plugins(tmp_path):
    files = {
        "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "chart/templates/app.yaml": BEFORE,
        "other/plugin.yaml": "{name: other, version: 1.0.0, command: echo works}",
    }
    write(tmp_path, files)
    run(helm(3), "plugin", "install", tmp_path / "other", home=tmp_path)

    # Helm 3 reads the same folder.
    for major, folder in (3, "helm"), (4, "helm"), (4, "post-renderer"):
        result = run(helm(major), "plugin", "install", ROOT / "integrations" / folder, home=tmp_path, check=False)
        assert result.returncode and run(helm(3), "other", home=tmp_path).stdout == "works\n"
    assert "Set HELM_PLUGINS instead" in result.stderr

    [setting] = re.findall(
        r"(?m)^HELM_PLUGINS=\S*\(helm env HELM_PLUGINS\)", (ROOT / "docs/reference/helm.md").read_text()
    )
    script = f"PATH=$1:$PATH; {setting} helm template $2 --post-renderer podwright && {setting} helm other"
    output = run("sh", "-c", script, "sh", helm(4).parent, tmp_path / "chart", home=tmp_path, cwd=ROOT).stdout
    assert "grpc:" in output and output.endswith("works\n")
    assert run(helm(3), "other", home=tmp_path).stdout == "works\n"


def test_real_kubectl_finds_the_plugin(tmp_path):
    arguments = "podwright", "preview", "-f", "-", "--node-labels", "topology.kubernetes.io/zone=a"
    assert (
        "K8S_NODE_ZONE=a" in run(control_plane_binaries() / "kubectl", *arguments, home=tmp_path, input=BEFORE).stdout
    )


def test_real_pre_commit_runs_the_hook(tmp_path):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}  # the installed podwright
    write(tmp_path, {".pre-commit-config.yaml": json.dumps(config), "app.yaml": BEFORE})
    shutil.copy(ROOT / "tests/cli/trees/unrelated-json/tsconfig.json", tmp_path)
    for arguments in ["init"], ["add", "."]:
        run(shutil.which("git"), *arguments, home=tmp_path, cwd=tmp_path)
    codes = [
        run(BIN / "pre-commit", "run", "--all-files", home=tmp_path / ".git", cwd=tmp_path, check=False).returncode
        for _ in range(2)
    ]
    assert codes == [1, 0] and (tmp_path / "app.yaml").read_text() == AFTER
