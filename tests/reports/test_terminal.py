"""On a terminal, output fits the width and loses nothing. Progress shows there, and nowhere else."""

import re
import subprocess
import sys

import pytest

from tests.objects import make_service
from tests.reports.test_layout import NOT_MARKUP, widest
from tests.support import ROOT, podwright
from tests.support.samples import BEFORE
from tests.support.terminal import on_terminal

ERASE = "\x1b[2K"


@pytest.mark.parametrize(
    ("command", "stream"),
    [
        ("preview -f examples/orders.yaml --node-labels topology.kubernetes.io/zone=a", "stdout"),
        ("migrate examples", "stderr"),
        ("remove-binary tests/cli/trees/compose", "stderr"),
    ],
)
def test_messages_fit_and_keep_their_words(command, stream):
    piped = getattr(podwright(*command.split(), cwd=ROOT), stream)
    progress, _, shown = on_terminal(*command.split(), stream=stream, cwd=ROOT).rpartition(ERASE)
    for colour in "\x1b[0m", "\x1b[31m", "\x1b[32m", "\x1b[36m":
        shown = shown.replace(colour, "")
    after_the_diff = shown.rpartition("Deployment/orders:\n")[2]
    assert widest(after_the_diff) <= 80 < widest(piped)
    assert shown.split() == piped.split()
    assert ("Reading files: 1" in progress) == (stream == "stderr")
    assert "\x1b" not in piped


@pytest.mark.parametrize(
    ("command", "activity"), [("doctor", "Checking: rehearsal"), ("zones", "Reading services"), ("audit", "Reading")]
)
def test_cluster_commands_fit_and_show_progress(space, command, activity):
    space.create(make_service("a-service-with-a-name-that-is-long"))
    arguments, options = (command, "-n", space.name), {"kubeconfig": space.plane.kubeconfig}
    assert widest(on_terminal(*arguments, **options)) <= 80
    assert activity in on_terminal(*arguments, stream="stderr", **options)


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_a_diff_has_colour_and_is_not_wrapped(tmp_path, variables):
    (tmp_path / f"{'long-' * 20}.yaml").write_text(BEFORE.replace("exec:", f"exec: # {NOT_MARKUP} \u202e", 1))
    shown = on_terminal("migrate", ".", width=30, cwd=tmp_path, variables=variables)
    assert ("\x1b[31m-" in shown and "\x1b[32m+" in shown) == ("\x1b" in shown) == (not variables)
    piped = podwright("migrate", ".", cwd=tmp_path).stdout
    assert NOT_MARKUP in piped and re.sub(r"\x1b\[\d+m", "", shown) == piped.replace("\u202e", r"\u202e")


def test_progress_never_leaves_the_cursor_hidden():
    shown = on_terminal("migrate", "examples", stream="stderr", cwd=ROOT)
    assert re.findall(r"\x1b\[\?25[hl]", shown[: shown.index("Reading files")])[-1] == "\x1b[?25h"


def test_a_pipe_does_not_wait_for_rich():
    command = [sys.executable, "-X", "importtime", "-m", "webhook", "audit", "-f", "examples"]
    imports = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stderr
    assert "webhook.reports.layout" in imports and " rich" not in imports


@pytest.mark.parametrize(
    ("command", "stream"), [("migrate .", "stderr"), ("remove-binary .", "stderr"), ("audit -f .", "stdout")]
)
def test_a_flag_to_copy_is_not_broken(tmp_path, command, stream):
    name = "a script with a long name.sh"
    (tmp_path / name).write_text("grpc_health_probe -addr=:50051\n")
    assert f"--ignore './{name}'" in on_terminal(*command.split(), width=30, stream=stream, cwd=tmp_path)
