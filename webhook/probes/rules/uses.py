"""Whether a container may still need the probe binary."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.kube.objects import PROBE_KINDS, FieldPath, dig
from webhook.kube.types import Container
from webhook.probes.rules.command import read_command

_PLAINLY_ANOTHER_PROGRAM = re.compile(
    r"(?:(?:\S*/)?(?:ba)?sh -c )?(?:\S*/)?"
    r"(?:sleep|cat|ls|test|true|echo|touch|rm|kill|pgrep|curl|wget|nc)(?: [^;&|`\n]*)?\s*"
)
_SCRIPT = re.compile(
    r"[\w.-]+\.(?:sh|bash|py|rb|pl|js)\b|(?<![\w.:-])(?:/[\w.-]+)*/[\w-]*(?:health|probe|live|read[iy]|check)[\w-]*(?!\S)"
)


class Command(NamedTuple):
    name: str  # a probe's kind, a hook, or "command" for the container's own
    path: FieldPath  # within the container
    argv: list[str]


def commands_of(container: Container) -> Iterator[Command]:
    hooks = [("lifecycle", hook) for hook in ("postStart", "preStop")]
    for path in *((kind,) for kind in PROBE_KINDS), *hooks:
        if argv := dig(container, *path, "exec", "command"):
            yield Command(path[-1], path, argv)
    if own := [*(container.get("command") or ()), *(container.get("args") or ())]:
        yield Command("command", ("command" if container.get("command") else "args",), own)


def runs_tool(command: Command, container: Container) -> bool:
    return read_command(command.argv, container) is not None


def runs_script(command: Command) -> str:
    """The name of the script that a probe or hook runs, if it seems to run one."""
    text = " ".join(command.argv)
    if command.name == "command" or _PLAINLY_ANOTHER_PROGRAM.fullmatch(text) or not (found := _SCRIPT.search(text)):
        return ""
    return found[0].rpartition("/")[2]


def possible_uses_of_tool(container: Container) -> list[str]:
    """The fields that mention the tool, and the probes and hooks that run some program, which might call it."""
    return [
        each.name
        for each in commands_of(container)
        if runs_tool(each, container)
        or (each.name != "command" and not _PLAINLY_ANOTHER_PROGRAM.fullmatch(" ".join(each.argv)))
    ]
