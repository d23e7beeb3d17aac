import re
import shlex

import pytest
import typer

from webhook.cli.main import app


def run(words, capsys):
    """Parses the words, and judges the flags, without running the command."""
    root = typer.main.get_command(app)
    for command in root.commands.values():
        command.callback = None
    root.main(words, prog_name="podwright", standalone_mode=False)
    return capsys.readouterr()


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands])
def test_each_help_has_examples_that_parse_and_have_no_idle_flag(command, capsys):
    _, section = run([*command.split(), "--help"], capsys).out.split("Examples:")
    lines = [line for line in map(str.strip, section.splitlines()) if line and not line.startswith("#")]
    assert len(lines) >= 2
    for line in lines:
        [arguments] = re.findall(r"podwright ([^|>)]*)", line)
        assert arguments.startswith(command)
        assert run(shlex.split(arguments), capsys).err == "", line
