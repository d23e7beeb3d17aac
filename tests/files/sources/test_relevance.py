"""A large file is passed over unparsed only if it holds no object."""

import json

import pytest

from tests.objects import make_pod
from webhook.documents.dump import to_yaml
from webhook.files.sources.reading import read_inputs

POD = {"apiVersion": "v1", "kind": "Pod", **make_pod()}
FILL = "x" * 100_000
DATA = {"fill": FILL, "rows": [{"apiVersion": "v1", "kind": "Pod", "target": "bin/grpc_health_probe"}]}
YAML_POD, YAML_DATA, JSON_POD, JSON_DATA = to_yaml([POD]), to_yaml([DATA]), json.dumps(POD), json.dumps(DATA)


def indented(text, first, rest):
    return first + text.replace("\n", f"\n{rest}")


NO_MANIFEST = {
    "JSON": JSON_DATA,
    "JSON list": f"[{JSON_DATA}]",
    "JSON lines": f"{JSON_DATA}\n{JSON_DATA}\n",
    "JSON with NaN": JSON_DATA.replace('"v1"', "NaN"),
    "JSON with a kind of its own": json.dumps({"kind": "discovery#restDescription", **DATA}),
    "YAML": f"# a report\n---\n{YAML_DATA}",
    "YAML stream": f"{YAML_DATA}---\n{YAML_DATA}",
    "YAML list": to_yaml([[DATA, DATA]]),
    "YAML with CRLF": YAML_DATA.replace("\n", "\r\n"),
}
MANIFEST = {
    "after JSON data": JSON_DATA + JSON_POD,
    "in nested JSON lists": f"[{JSON_DATA}, [{JSON_POD}]]",
    "in a JSON List without apiVersion": json.dumps({"kind": "List", "items": [POD], **DATA}),
    "in a YAML List without apiVersion": to_yaml([{"kind": "List", "items": [POD], **DATA}]),
    "after YAML data": f"{YAML_DATA}---\n{YAML_POD}",
    "with CR": f"{YAML_DATA}---\n{YAML_POD}".replace("\n", "\r"),
    "on the line of the mark": f"{YAML_DATA}--- {JSON_POD}",
    "in flow style": f"{YAML_DATA}---\n{JSON_POD}",
    "indented": f"{YAML_DATA}---\n{indented(YAML_POD, '  ', '  ')}",
    "with quoted keys": YAML_DATA + YAML_POD.replace("apiVersion:", '"apiVersion" :'),
    "merged": f"{YAML_DATA}base: &base\n{indented(YAML_POD, '  ', '  ')}\n<<: *base\n",
    "in a list": to_yaml([[DATA, POD]]),
    "in a nested list": to_yaml([[DATA, [POD]]]),
    "deeper in a list": to_yaml([[DATA]]) + indented(YAML_POD, "-   ", "    "),
    "below a bare dash": to_yaml([[DATA]]) + indented(YAML_POD, "-\n    ", "    "),
}


def read(folder, text, name="large.yaml", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_inputs([str(folder)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("case", NO_MANIFEST)
def test_data_is_not_parsed_and_its_mentions_still_count(tmp_path, case, encoding):
    inputs = read(tmp_path, NO_MANIFEST[case], encoding=encoding)
    assert (inputs.contents, inputs.errors) == ([], [])
    assert inputs.account().uses


@pytest.mark.parametrize("case", MANIFEST)
def test_an_object_is_found_however_it_is_written(tmp_path, case):
    inputs = read(tmp_path, MANIFEST[case])
    assert [each.data["kind"] for each in inputs.resources()] == ["Pod"]


@pytest.mark.parametrize("text", [YAML_DATA + YAML_POD.replace("kind:", " kind:"), json.dumps(POD | DATA)[:-9]])
def test_a_large_broken_manifest_is_an_error(tmp_path, text):
    assert "not valid YAML or JSON" in str(read(tmp_path, text).errors[0])


def test_a_large_kustomization_still_sets_the_namespace(tmp_path):
    (tmp_path / "pod.yaml").write_text(YAML_POD)
    inputs = read(tmp_path, f"namespace: shop\n# {FILL}\n", "kustomization.yaml")
    assert [each.namespace for each in inputs.resources()] == ["shop"]


def test_a_comment_in_large_data_is_no_use(tmp_path):
    inputs = read(tmp_path, f"a: b # kind: grpc_health_probe\nfill: {FILL}\n")
    assert (inputs.account().uses, len(inputs.account().passed_over)) == ([], 1)
