import json
import re
import subprocess
import sys

import pytest
import typer

from tests.support import ROOT, podwright
from tests.support.samples import BEFORE
from webhook.audit.rules import RULES
from webhook.cli.main import app
from webhook.demo.process import free_port
from webhook.probes.rules.reasons import Reason


@pytest.mark.parametrize(
    "arguments", [["--help"], ["migrate", "-f", "-"], ["preview", "-f", "-"], ["audit", "-f", "-"]]
)
def test_help_and_work_on_files_load_no_client_or_server(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "webhook", *arguments]
    loaded = {
        line.split()[-1]
        for line in subprocess.run(command, input=BEFORE, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in loaded and not {"kubernetes", "fastapi"} & loaded


def test_the_server_holds_no_library_that_only_draws_output():
    script = "import sys, webhook.cli.main, webhook.server.serve; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "fastapi" in loaded and not {"jinja2", "rich"} & loaded


@pytest.mark.parametrize("command", [["audit", "-A"], ["zones"], ["doctor"], ["preview", "deploy/a"]])
@pytest.mark.parametrize("kubeconfig", ["closed port", "broken", "absent"])
def test_no_cluster_is_exit_2_with_one_line(tmp_path, command, kubeconfig):
    settings = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
        "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
    }
    if kubeconfig != "absent":
        (tmp_path / "config").write_text("a: [" if kubeconfig == "broken" else json.dumps(settings))
    result = podwright(*command, kubeconfig=tmp_path / "config")
    cause = {
        "closed port": "cannot reach the cluster",
        "broken": "cannot use the kubeconfig",
        "absent": "no kubeconfig",
    }
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause[kubeconfig] in result.stderr


def test_the_docs_cover_every_flag_rule_reason_and_metric():
    def page(name):
        return (ROOT / "docs/reference" / name).read_text()

    for name, command in typer.main.get_command(app).commands.items():
        flags = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
        shared, own = (
            page("commands.md").split("\n## ")[0],
            page("commands.md").split(f"\n## {name}\n")[1].split("\n## ")[0],
        )
        assert flags <= set(re.findall(r"--[-a-z]+", shared + own)), name
        assert set(re.findall(r"^\| `(--[-a-z]+)", own, re.MULTILINE)) <= flags, name
    assert all(f"### {rule.id}\n" in page("audit.md") for rule in RULES)
    assert all(f"| `{reason}` |" in page("probes.md") for reason in Reason)
    metrics = re.findall(r'"(podwright_\w+)"', (ROOT / "webhook/metrics.py").read_text())
    assert metrics and all(metric in page("monitoring.md") for metric in metrics)
