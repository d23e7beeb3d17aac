"""Objects with a missing, null or wrongly typed field, through every command that reads files."""

import copy
import gc
import os
import random
import re
from pathlib import Path

import pytest
import typer
import yaml

from webhook.cli.main import app
from webhook.documents.dump import to_json
from webhook.errors import UserError
from webhook.kube.objects import dig

RICH = {
    f"{each['kind']}/{each['metadata']['name']}": each
    for each in yaml.safe_load_all(Path(__file__).with_name("rich_objects.yaml").read_text())
}
# What must be in the same file for the rules to read an object.
BESIDE = {
    "Namespace/shop": ["Deployment/orders"],
    "Operated/orders": ["Service/orders"],
    "Service/orders": ["Service/orders-a", "Deployment/orders"],
    "Service/orders-a": ["Service/orders"],
}
ON_PODS = [
    "preview -f in.json --node-labels topology.kubernetes.io/zone=a --config config.yaml",
    "audit -f in.json -o sarif",
    "migrate in.json --raise-timeout",
    "remove-binary in.json Dockerfile",
]
ON_SERVICES = ["audit -f in.json -o sarif", "zones -f in.json --zones a,b --emit-services"]
ABSENT = object()
SPOILT = [ABSENT, None, 7, True, "x", "", ["x"], {"x": "y"}, {}]
PODWRIGHT = typer.main.get_command(app)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """In this process, for speed. Anything but a UserError fails the test."""
    monkeypatch.chdir(tmp_path)
    Path("Dockerfile").write_text("FROM scratch\nCOPY grpc_health_probe /bin/\n")
    Path("config.yaml").write_text("skipOwners: [Cluster.example.com]")

    def run(command):
        try:
            return PODWRIGHT.main(command.split(), standalone_mode=False) or 0, "".join(capfd.readouterr())
        except UserError as error:
            return 2, "".join(capfd.readouterr()) + str(error)
        finally:
            gc.enable()

    return run


def fields(value, path=()):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from fields(child, (*path, key))


def write_spoilt(title, path, value):
    obj = copy.deepcopy(RICH[title])
    if value is ABSENT:
        del dig(obj, *path[:-1])[path[-1]]
    else:
        dig(obj, *path[:-1])[path[-1]] = value
    Path("in.json").write_text("".join(map(to_json, [obj, *map(RICH.get, BESIDE.get(title, ()))])))


def commands_for(title):
    return ON_SERVICES if title.startswith("Service/") else ON_PODS


@pytest.mark.parametrize("title", RICH)
def test_no_field_crashes_a_command(run, title):
    """One seeded value for each field. EVERY_MUTATION=1 tries them all, which takes minutes."""
    chance, refused = random.Random(title), 0
    for path in fields(RICH[title]):
        for value in SPOILT if os.environ.get("EVERY_MUTATION") else [chance.choice(SPOILT)]:
            write_spoilt(title, path, value)
            for command in commands_for(title):
                try:
                    status, output = run(command)
                except Exception as error:
                    error.add_note(f"{command}, with {path} = {value!r}")
                    raise
                if status == 2:
                    refused += 1
                    assert re.search("in.json|no Service|describes a pod|no Kubernetes manifests", output), path
    assert refused


APP = "spec", "containers", 0
NODE_TERMS = "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"


@pytest.mark.parametrize(
    ("title", "path", "value", "message"),
    [
        ("Pod/orders", (*APP, "env", 2, "name"), ABSENT, "an item of env has no name"),
        ("Pod/orders", (*APP, "env", 0, "name"), None, "an item of env has no name"),
        ("Pod/orders", (*APP, "env", 0), None, "an item of env must be a mapping"),
        ("Pod/orders", (*APP, "name"), "", "an item of containers has no name"),
        ("Pod/orders", (*APP, "ports", 0, "protocol"), 6, "protocol must be a string"),
        ("Pod/orders", ("spec", "initContainers", 0, "securityContext", "capabilities", "add"), 7, "add must be a"),
        ("Pod/orders", ("spec", "nodeSelector"), "x", "nodeSelector must be a mapping"),
        ("Pod/orders", ("spec", "tolerations"), 7, "tolerations must be a list"),
        ("Pod/orders", NODE_TERMS, 7, "nodeSelectorTerms must be a list"),
        ("Pod/orders", ("metadata", "ownerReferences", 0, "apiVersion"), 1, "apiVersion must be a string"),
        ("Pod/admitted", ("metadata", "name"), ["x"], "name must be a string"),
        ("Pod/admitted", ("spec",), "x", "spec must be a mapping"),
        ("Deployment/orders", ("spec", "template"), [], "template must be a mapping"),
        ("Service/orders", ("metadata", "name"), ABSENT, "metadata has no name"),
        ("Service/orders", ("spec", "ports", 0, "port"), None, "an item of ports has no port"),
        ("Service/orders", ("spec", "selector"), ["x"], "selector must be a mapping"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_error_names_file_line_and_field(run, title, path, value, message):
    write_spoilt(title, path, value)
    for command in commands_for(title):
        status, output = run(command.replace("sarif", "table"))
        assert status == 2 and re.search(rf"in\.json:\d+.*{message}", output), command


@pytest.mark.parametrize(
    ("title", "path", "value"),
    [
        ("Pod/orders", (*APP, "env", 2), {"$patch": "replace"}),
        ("Pod/orders", (*APP, "readinessProbe", "initialDelaySeconds"), "${DELAY}"),
        ("Pod/orders", ("spec", "tolerations"), None),
        ("Operated/orders", ("spec", "workers", "spec", "containers", 0, "name"), ABSENT),
    ],
)
def test_what_only_looks_malformed_is_read(run, title, path, value):
    write_spoilt(title, path, value)
    assert [run(command)[0] for command in ON_PODS] == [0, 1, 0, 1]
