import pytest

from tests.support import ROOT, podwright
from webhook.core.install.config_file import load_config
from webhook.documents.text import FileError

EXAMPLE = ROOT / "examples/config/podwright.yaml"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("probes:\n  mod: keep", ":2: probes.mod: unknown key; did you mean mode?"),
        ("probes:\n  mode: off", ":2: probes.mode: must be 'keep', 'verified' or 'declared'"),
        ("\nversion: 2", ":2: version: must be 1"),
        ("facts:\n  a b: {}", ":2: facts.a b: 'a b' is not a label key"),
        ("facts:\n  a:\n    default: no", ":3: facts.a.default: must be a string, so put it in quotes"),
        ("facts:\n  a: {env: K8S_NODE_ZONE}", "two facts use the variable K8S_NODE_ZONE"),
        ("facts:\n  a: {present: b, from: c}", "`present` cannot be combined"),
        ("facts:\n  podwright.dev/probes: {}", "one of podwright's own keys"),
        ("facts: [a]", "facts: must be a mapping"),
        ("namespaces: all\nnamespaces: opt-in", ":2: namespaces is set twice"),
        ("namespaces: all\n---\nprobes: {}", ":3: a second document"),
        ("excludeNamespaces:\n- a\n- '*-b'", ":3: excludeNamespaces.1: '*-b' is not a namespace's name"),
        ("topology:\n  label: false", ":2: topology.label: unknown key; did you mean labels?"),
        ("topology:\n  labels: 'false'", ":2: topology.labels: must be a valid boolean, without quotes"),
        ("zones: {services: true}\ntopology: {labels: false}", ":1: zones: `services` needs `topology.labels`"),
        ("- a", "must be a mapping"),
    ],
)
def test_a_mistake_names_its_key_and_line(tmp_path, text, message):
    (file := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(FileError) as caught:
        load_config(file)
    assert message in str(caught.value)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_config_as_windows_saves_it(tmp_path, codec):
    text = "---\n# café\n" + EXAMPLE.read_text() + "---\n"
    (file := tmp_path / "config.yaml").write_bytes(text.replace("\n", "\r\n").encode(codec))
    assert load_config(file) == load_config(EXAMPLE)
    assert load_config(file).env[-1]["name"] == "IS_MASTER"


def test_a_bad_config_stops_serve(tmp_path):
    (file := tmp_path / "config.yaml").write_text("namespace: all")
    result = podwright("serve", "--config", file)
    assert result.returncode == 2
    assert result.stderr == f"error: {file}:1: namespace: unknown key; did you mean namespaces?\n"
