"""Files that are named like templates but are plain YAML, and settings that only share the tool's name."""

import pytest

from tests.support import podwright
from tests.support.repository import write

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: app
    image: corp/app:COMMIT_SHA
    ports: [{containerPort: 8080}]
    readinessProbe:
      exec: {command: [grpc_health_probe, "-addr=:8080"]}
"""


def migrate(folder, files):
    write(folder, files)
    return podwright("migrate", "--write", ".", cwd=folder)


@pytest.mark.parametrize("name", ["app.yaml.tpl", "app.yml.in"])
def test_a_template_that_is_plain_yaml_is_migrated(tmp_path, name):
    assert "Not finished" not in migrate(tmp_path, {name: POD}).stderr
    assert "grpc_health_probe" not in (tmp_path / name).read_text()


@pytest.mark.parametrize("args", ['["{{ .Listen }}"]', '["${LISTEN}"]', "[$LISTEN]", '["@LISTEN@"]', "[not YAML"])
def test_any_other_template_stays_a_use(tmp_path, args):
    text = f"{POD}    args: {args}\n"
    result = migrate(tmp_path, {"app.yaml.tpl": text})
    assert result.returncode == 0 and "a template that is not rendered" in result.stderr
    assert (tmp_path / "app.yaml.tpl").read_text() == text


@pytest.mark.parametrize(("base", "patch"), [("app.yaml.tpl", "patch.yaml"), ("app.yaml", "patch.yaml.tpl")])
def test_kustomize_knows_a_template_by_the_name_of_its_result(tmp_path, base, patch):
    kustomization = "resources: [app.yaml]\npatches: [{path: patch.yaml}]\n"
    migrate(tmp_path, {base: POD, patch: POD, "kustomization.yaml": kustomization})
    assert (tmp_path / base).read_text() == (tmp_path / patch).read_text() == POD


def test_a_use_in_a_template_follows_kustomizes_images(tmp_path):
    kustomization = "resources: [app.yaml]\nimages: [{name: corp/app, newName: corp/orders}]\n"
    write(tmp_path, {"app.yaml.tpl": POD, "kustomization.yaml": kustomization})
    assert "corp/orders" in podwright("remove-binary", ".", "-o", "json", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("setting", "is_a_use"),
    [
        ("CLUSTER: grpc-health-probe-demo", False),
        ("GIT_REPOSITORY_NAME: try-grpc-health-probe", False),
        ("REPOSITORY: grpc-health-probe", True),
        ("CLUSTER_CHECK: my-grpc-health-probe", True),
        ("CHECK_CLUSTER: grpc-health-probe -addr=:1", True),
        ("CHECK_CLUSTER: /bin/grpc-health-probe", True),
    ],
)
def test_a_place_that_is_named_after_the_tool_is_no_use(tmp_path, setting, is_a_use):
    said = migrate(tmp_path, {"app.yaml": POD, "build.yaml": f"{setting}\n"}).stderr
    assert ("build.yaml:1: a use" in said) == is_a_use
