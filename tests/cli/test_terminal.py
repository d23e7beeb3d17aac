"""On a terminal, output fits the width and loses nothing. Progress shows there, and nowhere else."""

import random
import shlex
from collections import Counter

import pytest

from tests.objects import make_service
from tests.support import ROOT, podwright
from tests.support.terminal import on_terminal
from webhook.reports.columns import columns
from webhook.reports.wrapping import cell_len, wrap, wrap_command

ERASE = "\r\x1b[K"


def widest(text):
    return max(map(cell_len, text.splitlines()))


@pytest.mark.parametrize("seed", range(5))
def test_any_table_fits_and_keeps_every_word(seed, monkeypatch):
    chance = random.Random(seed)

    def cell():
        return " ".join(chance.choice("ab界") * chance.randint(1, 15) for _ in range(chance.choice((1, 1, 3, 20))))

    for width in range(40, 200, 7):
        header = [f"H{number}" for number in range(chance.randint(1, 9))]
        rows = [[cell() for _ in header] for _ in range(3)]
        piped = columns(header, rows)
        assert len(piped.splitlines()) == 4
        with monkeypatch.context() as patch:
            patch.setattr("webhook.reports.columns.stdout_width", lambda width=width: width)
            fitted = columns(header, rows)
        assert widest(fitted) <= width
        assert Counter(fitted.split()) >= Counter(piped.split())


@pytest.mark.parametrize(
    "whole",
    [
        "kubectl label namespace shop podwright.dev/probes=verified --overwrite",
        "`podwright remove-binary . --ignore 'a, b' -A`",
        "helm dependency build ./chart",
        "grpc: { port: {{ .Values.port }} }",
        "--ignore ./a --ignore 'b c'",
    ],
)
def test_what_is_copied_stays_on_one_line(whole):
    for width in range(20, 100):
        lines = wrap(f"to get on with it, use {whole}, and then look again", width, "fix: ").splitlines()
        assert any(whole in line for line in lines)
        assert max(map(len, lines)) <= max(width, len(whole) + 1)


def test_a_continued_command_is_the_same_to_a_shell():
    words = ["kubectl", "annotate", "service", "a b", "it's", "key=value, more", "--overwrite"]
    for width in range(25, 80):
        shown = wrap_command(shlex.join(words), width, "  ")
        assert widest(shown) <= width
        assert shlex.split(shown.replace("\\\n", "")) == words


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
