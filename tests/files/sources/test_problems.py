"""What is blocked, and what lifts the block, depends on a problem's fields and never on its words."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.samples import BEFORE
from webhook.files.helm import source as helm_source
from webhook.files.sources import languages, listing
from webhook.files.sources.interface import SourceOptions
from webhook.files.sources.mentions import MentionKind
from webhook.files.sources.problems import Gap, absent_dependency, gap_lines
from webhook.files.sources.reading import read_inputs
from webhook.reports.layout import wrap

CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
CAUSES = ["reworded", "other: not searched, since its dependency decoy is absent"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")


def read(*globs):
    return read_inputs(["."], SourceOptions(ignore=globs))


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize("cause", CAUSES)
def test_rewording_a_cause_does_not_change_what_ignore_lifts(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(listing, "_LINK", replace(listing._LINK, cause=cause))
    monkeypatch.setattr(helm_source, "absent_dependency", lambda *of: replace(absent_dependency(*of), cause=cause))
    Path("link").symlink_to(tmp_path)
    write("shop/Chart.yaml", CHART + "dependencies: [{name: worker, version: 1.0.0}]\n")
    link, dependency = gaps = read().gaps
    assert (link.cause, dependency.cause) == (cause, cause)
    assert [shlex.split(line.command) for line in gap_lines(gaps)] == [
        ["--ignore", "./link"],
        ["--ignore", "shop/charts/worker"],
    ]
    assert read("./link").gaps == [dependency]
    assert read("shop/charts/worker").gaps == [link]
    assert read("other", "shop/charts/decoy").gaps == gaps


@pytest.mark.parametrize("cause", CAUSES)
def test_rewording_a_cause_does_not_let_an_unread_chart_pass(monkeypatch, cause):
    monkeypatch.setenv("HELM_BIN", "absent")
    monkeypatch.setattr(helm_source, "Gap", lambda **fields: Gap(**fields | {"cause": cause}))
    write("shop/Chart.yaml", CHART)
    write("shop/templates/pod.yaml", BEFORE)
    inputs = read()
    assert [gap.cause for gap in inputs.gaps] == [cause]
    assert [(use.file, use.kind) for use in inputs.account().unread] == [
        ("shop/templates/pod.yaml", MentionKind.IN_UNREAD_CHART)
    ]


def test_rewording_a_language_does_not_change_which_version_checks_block(monkeypatch):
    monkeypatch.setitem(languages._DESCRIPTIONS, "Bash", "a shell program")
    monkeypatch.setitem(languages._DESCRIPTIONS, "Go", "a script")
    write("check.sh", "grpc_health_probe --version\n")
    write("check.go", 'run("grpc_health_probe --version")\n')
    assert [use.file for use in read().account().uses] == ["check.go"]


def test_a_terminal_keeps_both_commands_of_a_gap_whole():
    [line] = gap_lines([absent_dependency("my shop", "worker")])
    shown = wrap(line, 20)
    assert "`helm dependency build 'my shop'`" in shown and "--ignore 'my shop/charts/worker'" in shown
