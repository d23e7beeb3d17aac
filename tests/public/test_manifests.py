import difflib
import json
import shutil
from collections import Counter

import pytest
import yaml

from tests.support import Space, metric, podwright
from webhook.files.sources.reading import read_inputs
from webhook.kube.client.errors import ApiError
from webhook.kube.objects import PROBE_KINDS, dig, long_running_containers


def copy_of(folder, destination):
    return shutil.copytree(folder, destination, copy_function=shutil.copyfile).chmod(0o755) or destination


@pytest.fixture(scope="module")
def migrated(public, tmp_path_factory):
    folder = copy_of(public / "manifests", tmp_path_factory.mktemp("public") / "manifests")
    assert podwright("migrate", "--write", "-f", folder).returncode == 0
    return folder


def templates(folder):
    inputs = read_inputs([str(folder)])
    assert not inputs.errors
    return [(resource, path, template) for resource in inputs.resources() for path, template in resource.templates]


def dry_run(space, template):
    """The pod that the API server makes of a template, or None if it refuses."""
    metadata = {field: dig(template, "metadata", field) for field in ("labels", "annotations")}
    spec = {key: value for key, value in template["spec"].items() if not key.startswith(("serviceAccount", "priority"))}
    # A StatefulSet's claims become volumes only in its pods.
    mounted = {
        mount["name"]
        for each in spec["containers"] + spec.get("initContainers", [])
        for mount in each.get("volumeMounts") or ()
    }
    volumes = spec.get("volumes") or []
    spec["volumes"] = volumes + [
        {"name": name, "emptyDir": {}} for name in mounted - {each.get("name") for each in volumes}
    ]
    try:
        return space.create({"kind": "Pod", "metadata": {"name": "app", **metadata}, "spec": spec}, dryRun="All")
    except ApiError:
        return None


def test_the_webhook_rejects_nothing_and_agrees_with_audit_and_migrate(public, migrated, install, space, capsys):
    untouched, tally = Space(install.plane, {}), Counter()
    findings = json.loads(podwright("audit", "-f", public / "manifests", "-o", "json").stdout)["findings"]
    audited = {
        (each["file"], each["line"]): each
        for each in findings
        if each["rule"] == "grpc-probe" and each["result"] != "pass"
    }
    for (resource, path, template), (_, _, edited) in zip(
        templates(public / "manifests"), templates(migrated), strict=True
    ):
        admitted = dry_run(space, template)
        assert (admitted is None) == (dry_run(untouched, template) is None), resource.origin.file.name
        tally["templates accepted" if admitted else "templates invalid without podwright"] += 1
        if not admitted:  # a fragment, such as one with no image: complete it, so that its probes are compared too
            containers = [{**each, "image": "app", "volumeMounts": []} for each in template["spec"]["containers"]]
            admitted = dry_run(
                space, {**template, "spec": {**template["spec"], "containers": containers, "volumes": []}}
            )
        for where, _ in long_running_containers(template):
            for kind in PROBE_KINDS:
                if "exec" in (dig(template, *where, kind) or {}) and (
                    finding := audited.pop(resource.origin.locate((*path, *where, kind)), None)
                ):
                    handlers = [dig(pod, *where, kind, "grpc") for pod in (admitted, edited)]
                    native = [handler and (handler["port"], handler.get("service") or "") for handler in handlers]
                    assert (
                        admitted and native[0] == native[1] and bool(native[0]) == (finding["reason"] == "migratable")
                    ), finding
                    tally[finding["reason"]] += 1
                    if "vpc-cni" in resource.origin.file.name or "-Liveness" in finding["message"]:
                        assert not native[0]
                        tally["of these, AWS CNI or -Liveness"] += 1
    assert not audited and tally["of these, AWS CNI or -Liveness"] and tally["migratable"]
    assert metric(install, "podwright_errors_total", stage="review") == 0
    with capsys.disabled():
        print(f"\n{dict(tally)}")


def test_no_line_outside_a_handler_changes(public, migrated):
    changed = 0
    for file in sorted((public / "manifests").iterdir()):
        before, after = (each.read_bytes().decode().splitlines(keepends=True) for each in (file, migrated / file.name))
        handler_lines, indent = set(), None
        for number, line in enumerate(before):
            depth = len(line) - len(line.lstrip())
            if line.strip().strip('"').startswith("exec"):
                indent = depth
            elif indent is not None and depth <= indent:
                indent = None
            if indent is not None or line.lstrip().startswith("timeoutSeconds:"):
                handler_lines.add(number)
        for tag, start, end, _, _ in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if tag != "equal":
                changed += 1
                assert tag == "replace" and set(range(start, end)) <= handler_lines, file
    assert changed


def test_the_api_server_accepts_each_result_whose_original_it_accepts(public, migrated, install):
    def accepted(file):
        return install.plane.kubectl("create", "--dry-run=server", "-f", file, "-o", "name", check=False).stdout

    for namespace in {resource.namespace or "default" for resource, _, _ in templates(migrated)}:
        install.plane.kubectl("create", "namespace", namespace, check=False)
    pairs = [(accepted(file), accepted(migrated / file.name)) for file in (public / "manifests").iterdir()]
    assert all(before == after for before, after in pairs) and sum("deployment" in before for before, _ in pairs) > 10


def test_migrate_gives_what_the_maintainers_wrote(public, tmp_path):
    folder = copy_of(public / "migrations", tmp_path / "migrations")
    befores = sorted(folder.glob("*.before.yaml"))
    assert befores and podwright("migrate", "--write", "--no-raise-timeout", *befores).returncode == 0
    for before in befores:
        ours, theirs = (
            list(filter(None, yaml.safe_load_all(file.read_text())))
            for file in (before, folder / before.name.replace("before", "after"))
        )
        assert ours == theirs, before.name
    assert podwright("migrate", "--check", *befores).returncode == 0
