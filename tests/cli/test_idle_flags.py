"""Each flag of each command, in each mode: it draws a warning exactly where it does nothing."""

import re

import pytest
import typer

from scripts.render_manifests import helm
from tests.objects import make_service
from tests.support import podwright
from tests.support.helm_charts import make_chart
from tests.support.samples import BEFORE
from webhook.cli.idle_flags import IDLE
from webhook.cli.main import app
from webhook.documents.dump import to_yaml

OVERRIDES = "--as --as-group --request-timeout"
CONNECTION = f"--kubeconfig --context {OVERRIDES}"
# A mode, and every flag that does nothing in it. All the command's other flags must be quiet there.
MODES = {
    "audit": "--values --set",
    "audit -A": "--values --set --namespace",
    "audit -f pod.yaml": f"{CONNECTION} --all-namespaces",
    "migrate pod.yaml": CONNECTION,
    "migrate -f .": f"{CONNECTION} --skip-unrelated",
    "migrate -f -": f"{CONNECTION} --skip-unrelated",
    "migrate -f pod.yaml --verified": "",
    "remove-binary .": OVERRIDES,
    "remove-binary . --context a": "",
    "remove-binary . -A": "--namespace",
    "remove-binary . --write": f"--output {OVERRIDES}",
    "zones": "--clients-namespace",
    "zones -A --clients a=b": "--namespace",
    "zones --emit-services": "--clients --clients-namespace --max-load --price --output",
    "zones -f pod.yaml --zones a --emit-services": (
        f"{CONNECTION} --all-namespaces --clients --clients-namespace --max-load --price --output"
    ),
    "preview deploy/a": "",
    "preview -f pod.yaml": OVERRIDES,
    "preview -f pod.yaml --node a": "",
    "serve": "",
    "serve --self-managed-tls": "",
    "meter": "",
    "certs": "",
    "demo": "",
    "completion bash": "",
    "doctor": "",
    "doctor -A": "--namespace",
}


def warned_of(stderr):
    return re.findall(r"^warning: (\S+) has no effect \w", stderr, re.MULTILINE)


def flags_of(command):
    return {max(each.opts, key=len): each for each in command.params if each.param_type_name == "option"}


def test_the_tables_are_whole():
    commands = typer.main.get_command(app).commands
    assert {mode.split()[0] for mode in MODES} == commands.keys()
    for name, rows in IDLE.items():
        assert {flag for row in rows for flag in row.flags.split()} <= flags_of(commands[name]).keys()


@pytest.mark.parametrize(("mode", "idle"), MODES.items())
def test_every_flag_in_every_mode(mode, idle, capsys):
    root = typer.main.get_command(app)
    command = root.commands[mode.split()[0]]
    command.callback = None  # the flags are judged before the command runs
    found = set()
    for flag, option in flags_of(command).items():
        value = [] if option.is_flag else [str(option.default or "1")]
        root.main([*mode.split(), flag, *value], standalone_mode=False)
        found |= {flag} & set(warned_of(capsys.readouterr().err))
    assert found == set(idle.split())
    root.main(mode.split(), standalone_mode=False)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("command", "extra", "idle", "status"),
    [
        ("audit -f pod.yaml", "--context=a -A --set a=b", "--context --all-namespaces --set", 1),
        ("migrate -f -", "--kubeconfig absent --values pod.yaml", "--kubeconfig --values", 0),
        ("migrate --check chart --set port=1", "--context a", "--context", 1),
        ("remove-binary pod.yaml", "--set a=b", "--set", 1),
        ("zones -f service.yaml --zones a --emit-services", "-o wide --clients a=b", "--output --clients", 0),
        ("zones -f service.yaml --zones a --emit-services -o json", "-A", "--all-namespaces", 0),
    ],
)
def test_the_warning_is_all_that_changes(tmp_path, monkeypatch, command, extra, idle, status):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    (tmp_path / "pod.yaml").write_text(BEFORE)
    (tmp_path / "service.yaml").write_text(to_yaml([make_service()]))
    make_chart(tmp_path / "chart")
    plain, flagged = (podwright(*each.split(), stdin=BEFORE, cwd=tmp_path) for each in (command, f"{command} {extra}"))
    assert (plain.returncode, flagged.returncode, flagged.stdout) == (status, status, plain.stdout)
    assert (warned_of(plain.stderr), sorted(warned_of(flagged.stderr))) == ([], sorted(idle.split()))
