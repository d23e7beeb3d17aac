"""Interleaved rounds, and reading a process's cost."""

import os
import platform
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from webhook.demo.process import Process, podwright_command, wait_for

T = TypeVar("T")
ROUNDS = 5


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, Python "
        f"{platform.python_version()}"
    )


def interleave(sides: Mapping[str, Callable[[], T]], rounds: int = ROUNDS) -> dict[str, list[T]]:
    """The order turns round each time, so that drift favours nobody."""
    results: dict[str, list[T]] = {name: [] for name in sides}
    for index in range(rounds):
        for name in list(sides)[:: -1 if index % 2 else 1]:
            results[name].append(sides[name]())
    return results


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f} x ({min(ratios):.2f} to {max(ratios):.2f})"


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until_idle(process: Process, share: float = 0.05) -> None:
    """Until it has used less than that share of a core for two seconds."""

    def idle() -> bool:
        before = cpu_seconds(process.child.pid)
        time.sleep(2)
        process.check_alive()
        return cpu_seconds(process.child.pid) - before < 2 * share

    wait_for(f"{process.command[0]} to fall idle", idle, 600)


class Run(NamedTuple):
    seconds: float
    mib: float


def run_podwright(*arguments: str | Path) -> Run:
    """For a command that must end with findings."""
    began, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        [*podwright_command(), *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            peak = max(peak, peak_mib(child.pid))
            time.sleep(0.01)
    if child.returncode != 1:
        raise SystemExit(f"podwright {arguments[0]} exited with {child.returncode}")
    return Run(time.monotonic() - began, peak)


def command_cpu_seconds(command: Callable[[], object]) -> float:
    """Of the child processes that it waits for."""
    before = os.times()
    command()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def growth(title: str, runs: dict[str, list[Run]]) -> str:
    small, large = ([run.seconds for run in runs[size]] for size in ("small", "large"))
    times = f"{statistics.median(large):.1f} s against {statistics.median(small):.1f} s"
    return f"{title}: {ratio(large, small)}; {times}; peak {max(run.mib for run in runs['large']):.0f} MiB"
