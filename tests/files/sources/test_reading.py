import json
import subprocess

import pytest

from tests.support.samples import BEFORE, HEAD, read
from webhook.demo.binaries import control_plane_binaries
from webhook.documents.elements import parse
from webhook.documents.text import LARGEST_FILE, FileError
from webhook.files.sources.reading import read_inputs

SCALARS = (
    "y N on Off yEs ~ Null 0644 0o644 08 0x1F 0b11 1_000 +1 -0 1e3 1.50 .5 1. 12:30 2024-01-01 0x 1e999 "
    "_1 = '1' !!str 5"
)
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(12))


def test_values_are_read_as_real_kubectl_reads_them():
    items = "".join(f"  - {scalar}\n" for scalar in SCALARS.replace("!!str 5", "").split()) + "  - !!str 5\n"
    merges = "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nafter: {<<: [*a, *b], z: 3}\nbefore: {z: 3, <<: *a}\n"
    text = (
        f"apiVersion: example.com/v1\nkind: X\nmetadata: {{name: x, labels: {{a: b}}}}\nspec:\n"
        f"{items}{merges}keys: {{on: 1, 5: 2, d: 1, d: 2}}\n"
    )
    command = [
        control_plane_binaries() / "kubectl",
        "--kubeconfig=/dev/null",
        "label",
        "--local",
        "-f",
        "-",
        "a=b",
        "-ojson",
    ]
    kubectl = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert parse("", text)[0].data == json.loads(kubectl.stdout)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (HEAD + "\tbad: 1", 9, "a tab"),
        (HEAD + "    args: [a\n", 10, "starts on line 9"),
        (HEAD + "    args: [a, 5]\n", 9, "an item of args must be a string, so put it in quotes"),
        (HEAD + "    readinessProbe: {exec: {command: text}}\n", 9, "command must be a list"),
        (HEAD.replace("50051", "'50051'"), 8, "containerPort must be a whole number"),
        (BEFORE.replace("Pod", "Deployment"), 1, "has no containers where its kind needs them"),
        (BEFORE.replace("containers", "container"), 1, "has no containers"),
        (BEFORE + "        args: [-tls]", 12, "args does not belong under exec"),
        (BEFORE + BEFORE.replace("{name: app}", "{name: b}"), 13, "is a --- missing"),
        (HEAD.replace("50051", "'${PORT}'"), 8, "substitute the variables first"),
        ("a:\xa01\nb: 2", 2, "non-breaking space"),
        ("a: 1\nb: \x00", 2, "control character"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("[" * 100_000, 1, "nested deeper than the limit"),
        ('{"a":' * 5000 + "1" + "}" * 5000, 1, "nested deeper than the limit"),
        (BOMB, 6, "aliases expand past the limit"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_broken_file_names_its_line_and_cause(text, line, cause):
    with pytest.raises(FileError) as caught:
        read(text)
    assert caught.value.line == line and cause in caught.value.cause


def test_a_file_past_the_size_limit(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.write(BEFORE.encode() * 100)
        file.truncate(LARGEST_FILE + 1)
    assert "larger than the limit of 32 MiB" in str(read_inputs([str(tmp_path)]).errors[0])


@pytest.mark.parametrize("text", ["name: {{ .Values.name }}", "{{- if .Values.on }}\nkind: Pod\n{{- end }}"])
def test_a_template_that_never_names_the_tool_is_passed_over(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "b.yaml").write_text(HEAD)
    assert read_inputs([str(tmp_path)]).notes() == []


def test_a_typed_list_gives_its_items_their_kind():
    text = json.dumps({"apiVersion": "v1", "kind": "PodList", "items": [{"spec": {"containers": []}}]}, indent=1)
    [resource] = read(text).resources()
    assert (resource.data["kind"], resource.origin.locate().line, len(resource.templates)) == ("Pod", 5, 1)
