"""Text and tables fit any width and lose nothing, and what is to be copied stays whole."""

import random
import shlex
import subprocess
from collections import Counter

import pytest

from webhook.reports.layout import cell_len, columns, wrap, wrap_command
from webhook.reports.problem import NextStep

NOT_MARKUP = "[bold]a[/bold] [/] :smile: \\[red]"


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
            patch.setattr("webhook.reports.layout.stdout_width", lambda width=width: width)
            fitted = columns(header, rows)
        assert widest(fitted) <= width
        assert Counter(fitted.split()) >= Counter(piped.split())


@pytest.mark.parametrize(
    "whole",
    [
        "kubectl label namespace shop podwright.dev/probes=verified --overwrite",
        "podwright remove-binary . --ignore 'a,  b' -A",
        "helm dependency build ./chart",
        "grpc: { port: {{ .Values.port }} }",
        "--ignore ./a --ignore 'b c'",
    ],
)
def test_what_is_copied_stays_on_one_line(whole):
    for width in range(20, 100):
        for line in (
            NextStep("to get on with it, use this", whole),
            NextStep(f"to get on with it, use {whole}, and then look again", whole),
            f"to get on with it, use `{whole}`, and then look again",
        ):
            lines = wrap(line, width, "fix: ").splitlines()
            assert any(whole in each for each in lines)
            assert all(len(each) <= width or each.strip("`,") == whole for each in lines)


def test_a_continued_command_is_the_same_to_a_shell():
    words = ["kubectl", "annotate", "service", "a b", "it's", "key=value, more", "--overwrite"]
    for width in range(25, 80):
        shown = wrap_command(shlex.join(words), width, "  ")
        assert widest(shown) <= width
        assert shlex.split(shown.replace("\\\n", "")) == words


def test_no_part_of_a_remark_becomes_a_command():
    for width in range(10, 50):
        shown = wrap_command("echo one two   # and echo your image too", width, "  ")
        assert subprocess.run(["sh", "-c", shown], capture_output=True, check=True).stdout == b"one two\n"


@pytest.mark.parametrize("width", [12, 30, 60, 200])
def test_a_users_text_stays_text(width, monkeypatch):
    monkeypatch.setattr("webhook.reports.layout.stdout_width", lambda: width)
    text, spelt_out = f"{NOT_MARKUP} \x1b[2J \ue000 " * 3, rf"{NOT_MARKUP} \x1b[2J \ue000 " * 3
    assert wrap(text, width).split() == spelt_out.split()
    assert columns(["A"], [[text]]).split() == ["A", *spelt_out.split()]


def test_a_word_that_is_too_wide_is_neither_cut_nor_split():
    words = ["see", "/a-long-path" * 5, "界" * 20, "and", "then", "more"]
    for width in range(1, 70):
        assert wrap(" ".join(words), width, "fix: ", hang=4).split() == ["fix:", *words]


def test_prose_wraps_within_its_column(monkeypatch):
    monkeypatch.setattr("webhook.reports.layout.stdout_width", lambda: 40)
    assert columns(["NAME", "NEXT"], [["orders", "add its manifests, or else pass --assume-unused"]]).splitlines() == [
        "NAME     NEXT",
        "orders   add its manifests, or else pass",
        "         --assume-unused",
    ]


def test_a_command_follows_its_advice_unless_that_contains_it():
    assert wrap(NextStep("run this", "podwright doctor"), None) == "run this: podwright doctor\n"
    assert wrap(NextStep("run podwright doctor again", "podwright doctor"), None) == "run podwright doctor again\n"


def test_only_the_later_lines_hang():
    assert wrap("  one two six ten ash elm", 15, "> ", hang=2) == ">   one two six\n      ten ash\n      elm\n"
