"""Warning of a flag that does nothing beside the other flags. It changes neither the output nor the exit code."""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from typer.core import TyperCommand

from webhook.reports.terminal import say

Given = dict[str, Any]  # the values on the command line, by long flag or by the name of the argument


class Idle(NamedTuple):
    flags: str
    when: Callable[[Given], bool]
    why: str


def _names_no_file(given: Given) -> bool:
    paths = *given.get("--filename", ()), *given.get("paths", ())
    return all(path == "-" or os.path.isdir(path) for path in paths)  # noqa: PTH112 - Path raises on a long name


def _no_cluster_without(triggers: str, why: str) -> Idle:
    return Idle(
        _OVERRIDES, lambda given: given.keys().isdisjoint(triggers.split()), f"{why}, since no cluster is asked"
    )


_OVERRIDES = "--as --as-group --request-timeout"
_CONNECTION = f"--kubeconfig --context {_OVERRIDES}"
_NO_CLUSTER_WITH_FILES = Idle(
    f"{_CONNECTION} --all-namespaces", lambda given: "--filename" in given, "with -f, which asks no cluster"
)
_EVERY_NAMESPACE = Idle("--namespace", lambda given: "--all-namespaces" in given, "with -A")
_EVERY_LIVE_NAMESPACE = _EVERY_NAMESPACE._replace(
    when=lambda given: "--all-namespaces" in given and "--filename" not in given
)

# Of the rows that apply to a flag, the first gives the reason.
IDLE = {
    "audit": [
        _NO_CLUSTER_WITH_FILES,
        _EVERY_LIVE_NAMESPACE,
        Idle("--values --set", lambda given: "--filename" not in given, "without -f"),
    ],
    "doctor": [_EVERY_NAMESPACE],
    "migrate": [
        Idle(_CONNECTION, lambda given: "--verified" not in given, "without --verified, since no cluster is asked"),
        Idle("--skip-unrelated", _names_no_file, "on folders or stdin"),
    ],
    "preview": [_no_cluster_without("workload --node --kubeconfig --context", "on files alone")],
    "remove-binary": [
        _no_cluster_without("--namespace --all-namespaces --kubeconfig --context", "without -n or -A"),
        _EVERY_NAMESPACE,
        Idle(
            "--output",
            lambda given: "--write" in given and given["--output"] == "diff",
            "with --write, which prints no diff",
        ),
    ],
    "zones": [
        _NO_CLUSTER_WITH_FILES,
        _EVERY_LIVE_NAMESPACE,
        Idle(
            "--clients --clients-namespace --max-load --price",
            lambda given: "--emit-services" in given,
            "with --emit-services",
        ),
        Idle("--clients-namespace", lambda given: "--clients" not in given, "without --clients"),
        Idle(
            "--output",
            lambda given: "--emit-services" in given and given["--output"] != "json",
            "with --emit-services, which prints YAML, or JSON with -o json",
        ),
    ],
}


def idle_flag_warnings(command: str, given: Given) -> Iterator[str]:
    for flag in given:
        for idle in IDLE.get(command, ()):
            if flag in idle.flags.split() and idle.when(given):
                yield f"warning: {flag} has no effect {idle.why}"
                break


class WarningCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        given = {
            max(each.opts, key=len): ctx.params[each.name]
            for each in self.params
            if ctx.params.get(each.name) and ctx.get_parameter_source(each.name).name == "COMMANDLINE"
        }
        for warning in idle_flag_warnings(ctx.info_name, given):
            say(warning)
        return super().invoke(ctx)
