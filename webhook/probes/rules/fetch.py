"""Whether a container does nothing but fetch grpc_health_probe for another."""

import re

from webhook.kube.types import Container
from webhook.probes.rules import shell
from webhook.probes.rules.command import MENTION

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
