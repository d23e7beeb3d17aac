"""A later release may add to what an earlier one offered, and never drop from it."""

from importlib.metadata import distribution

import pytest

from tests.released import live, surface
from tests.released.command_line import commands
from tests.released.history import RECORDS
from tests.support import ROOT
from webhook.config import Config


def dropped(kind, today):
    files = {name: folder / f"{kind.__name__}.txt" for name, folder in RECORDS.items()}
    released = {name: file.read_text().splitlines() for name, file in files.items() if file.exists()}
    assert released and all(released.values())
    return [f"{name}: {line}" for name, lines in released.items() for line in lines if line not in today]


@pytest.fixture(scope="module")
def populated(plane):
    return live.start(plane, ROOT)


def test_no_command_or_flag_is_dropped():
    assert dropped(commands, commands()) == []


def test_no_config_key_is_dropped():
    assert dropped(surface.config_keys, surface.config_keys(Config.model_json_schema())) == []


def test_every_script_can_start():
    assert {callable(each.load()) for each in distribution("podwright").entry_points} == {True}


@pytest.mark.parametrize("kind", surface.OF_FILES)
def test_nothing_is_dropped_from_the_shipped_files(kind):
    assert dropped(kind, kind(ROOT)) == []


@pytest.mark.parametrize("kind", surface.OF_RUNS)
def test_nothing_is_dropped_from_a_run(kind):
    assert dropped(kind, kind()) == []


@pytest.mark.parametrize("kind", live.KINDS)
def test_nothing_is_dropped_in_a_cluster(populated, kind):
    assert dropped(kind, kind(populated)) == []
