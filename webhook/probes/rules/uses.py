"""Whether a container may still need grpc_health_probe, or only fetches it for another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webhook.kube.objects import PROBE_KINDS, FieldPath, dig
from webhook.kube.types import Container
from webhook.probes.rules import shell
from webhook.probes.rules.command import MENTION, read_command

_FETCHING = ("wget", "curl", "cp", "mv", "install")
_HARMLESS = ("chmod", "mkdir", "set", "echo", "cd", "ls")


def only_fetches_tool(container: Container) -> bool:
    argv = [*(container.get("command") or ()), *(container.get("args") or ())]
    script = " ".join(argv)
    if not MENTION.search(script):
        return False
    if argv[0].rpartition("/")[2] in shell.SHELLS:
        script = shell.script_of(argv) or ""
    steps = [step.split() for step in re.split(r"&&|\|\|?|[;\n]", script.replace("\\\n", " ")) if step.strip()]
    fetched = False
    for first, *rest in steps:
        program = first.rpartition("/")[2]
        if program in _FETCHING and MENTION.search(" ".join(rest)):
            fetched = True
        elif ">" in "".join(rest) or not (program in _HARMLESS or re.match(r"#|\w+=", first)):
            return False
    return fetched


_PLAINLY_ANOTHER_PROGRAM = re.compile(
    r"(?:(?:\S*/)?(?:ba)?sh -c )?(?:\S*/)?"
    r"(?:sleep|cat|ls|test|true|echo|touch|rm|kill|pgrep|curl|wget|nc)(?: [^;&|`\n]*)?\s*"
)
_SCRIPT = re.compile(
    r"[\w.-]+\.(?:sh|bash|py|rb|pl|js)\b|(?<![\w.:-])(?:/[\w.-]+)*/[\w-]*(?:health|probe|live|read[iy]|check)[\w-]*(?!\S)"
)


class ContainerCommand(NamedTuple):
    name: str  # a probe's kind, a hook, or "command" for the container's own
    path: FieldPath  # within the container
    argv: list[str]


def commands_of(container: Container) -> Iterator[ContainerCommand]:
    hooks = [("lifecycle", hook) for hook in ("postStart", "preStop")]
    for path in *((kind,) for kind in PROBE_KINDS), *hooks:
        if argv := dig(container, *path, "exec", "command"):
            yield ContainerCommand(path[-1], path, argv)
    if own := [*(container.get("command") or ()), *(container.get("args") or ())]:
        yield ContainerCommand("command", ("command" if container.get("command") else "args",), own)


def runs_tool(command: ContainerCommand, container: Container) -> bool:
    return read_command(command.argv, container) is not None


def runs_script(command: ContainerCommand) -> str:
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
