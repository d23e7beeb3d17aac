import json

import pytest

from tests.support.samples import BEFORE, HEAD, freed, pod_text, read
from webhook.files.sources.reading import read_inputs
from webhook.kube.images import could_be_same, surely_not_among

TOOL = "grpc_health_probe"
# Each file's last line is a use, and every other line that names the tool is passed over.
FILES = {
    "main.go": (f'// {TOOL}\n/* a\n{TOOL} */\nrun("http://x", "{TOOL}") // {TOOL}', "a Go program"),
    "tools.go": (f"// {TOOL}\n//go:embed {TOOL}", "a Go program"),
    "check": (f"#!/bin/sh\n# {TOOL}\necho ${{1#-}} '#' && {TOOL}", "a script"),
    "probe.libsonnet": (f"// {TOOL}\n{{command: ['{TOOL}']}}", "Jsonnet code"),
    "Makefile": (f"# {TOOL}\ncheck:\n\t{TOOL}", "a Makefile"),
    "main.c": (f'// {TOOL}\n#define TOOL "{TOOL}"', "C code"),
    "unknown.zzz": (f"# {TOOL}", "a text file"),
    ".github/ci.yml": (f"# {TOOL}\nsteps:\n- run: '# ; {TOOL}'", "a script"),
    "ytt.yaml": (f"# {TOOL}\na: #@ '{TOOL}'", "a YAML file"),
    "pod.yaml": (f"# {TOOL}\nkind: Pod\n{{% if x %}}\ncommand: [{TOOL}]", "a template that is not rendered"),
    "patch.json": (json.dumps([{"op": "add", "value": TOOL}]), "a patch"),
    "data.json": (json.dumps({"rows": [*range(30_000), TOOL]}), "a JSON file"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("codec", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_comments_are_passed_over_and_the_rest_are_uses(tmp_path, name, codec, newline):
    text, what = FILES[name]
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, codec, newline=newline)
    inputs = read_inputs([str(tmp_path)])
    *comments, last = [number for number, line in enumerate(text.split("\n"), 1) if TOOL in line]
    [use] = inputs.account().uses
    assert (use.line, use.what, use.image, inputs.errors) == (last, what, "", [])
    assert TOOL in use.text and len(use.text) <= 160
    assert [location.line for location in inputs.account().passed_over] == comments


def test_prose_is_counted_and_binary_files_are_not(tmp_path):
    (tmp_path / "README.md").write_text(f"Run `{TOOL}`.")
    (tmp_path / "tool").write_bytes(b"\x7fELF\2\1\1\0\0\0" + TOOL.encode())
    inputs = read_inputs([str(tmp_path)])
    assert (inputs.account().uses, len(inputs.account().passed_over)) == ([], 1)


def test_a_hook_that_shares_a_probes_text_is_a_use():
    probes = "readinessProbe: {exec: &e {command: COMMAND}}\nlifecycle: {preStop: {exec: *e}}"
    [use] = read(pod_text(probes)).account().uses
    assert (use.line, use.what, use.image) == (9, "a lifecycle hook", "app:1")


@pytest.mark.parametrize(("image", "free"), [("other:1", ["app:1"]), ("app:2", []), ("$IMAGE", [])])
def test_a_use_holds_only_the_images_that_it_could_be_in(image, free):
    assert freed(BEFORE + "---\n" + HEAD.replace("app:1", image) + f"    command: [{TOOL}]") == free


@pytest.mark.parametrize(
    ("image", "other", "same"),
    [
        ("app:1", "docker.io/library/app@sha256:00", True),
        ("host:5000/team/app", "team/app:2", True),
        ("app", "IMAGE", True),
        ("host:5000/app", "host:5000/myapp", False),
        ("a/app", "b/app", False),
    ],
)
def test_images_are_compared_by_repository(image, other, same):
    assert could_be_same(image, other) == could_be_same(other, image) == same
    for one, another in (image, other), (other, image):
        assert surely_not_among([one], [another]) == ([] if same else [one])
