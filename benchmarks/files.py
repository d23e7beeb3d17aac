"""How the commands that read files grow with their number and their size."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks import fixtures
from benchmarks.measure import ROUNDS, command_cpu_seconds, interleave, ratio, run_podwright
from tests.objects import make_pod, make_service, make_workload
from webhook.documents.dump import to_yaml

WORKLOADS = 200  # the distinct ones among the fixtures' pods


def run() -> Iterator[str]:
    yield _growth("migrate of 5,000 files against 500", _write_manifests, 500, rounds=3)
    yield _growth("migrate of a repository of 20,000 files against 2,000, ten with probes", _write_repository, 2000)
    yield _growth("migrate of one stream with 2,000 apps against 200", _write_stream, 200)
    yield _large_data()


def _growth(title: str, write: Callable[[Path, int], None], small: int, rounds: int = ROUNDS) -> str:
    with tempfile.TemporaryDirectory() as root:
        sides = {}
        for size, count in ("small", small), ("large", 10 * small):
            write(Path(root, size), count)
            sides[size] = partial(_cost, "migrate", "--check", Path(root, size))
        return f"{title}: {_compared(*interleave(sides, rounds).values())}"


def _cost(*arguments: str | Path) -> tuple[float, float]:
    """Seconds of CPU, and peak MiB."""
    runs = []
    return command_cpu_seconds(lambda: runs.append(run_podwright(*arguments))), runs[0].mib


def _compared(small: list[tuple[float, float]], large: list[tuple[float, float]]) -> str:
    (less, _), (more, mib) = zip(*small, strict=True), zip(*large, strict=True)
    return f"{ratio(more, less)}; {median(more):.1f} s of CPU against {median(less):.1f} s; peak {max(mib):.0f} MiB"


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _write_manifests(folder: Path, count: int) -> None:
    texts = [to_yaml([fixtures.pod(index)]) for index in range(WORKLOADS)]
    for index, text in zip(range(count), cycle(texts)):
        _write(folder / f"team-{index // 20}/app-{index}.yaml", text)


def _write_repository(folder: Path, count: int) -> None:
    """Few files mention the tool. The others are code, manifests and data, in a git repository."""
    code = "func handle(request *grpc.Request) error { return health.Check(request) }\n" * 130
    settings = to_yaml([{"apiVersion": "v1", "kind": "ConfigMap", "data": {f"key{n}": "x" * 40 for n in range(200)}}])
    others = [*[("go", code)] * 8, ("yaml", settings), ("json", json.dumps(list(range(2000))))]
    for index, (suffix, text) in zip(range(count), cycle(others)):
        _write(folder / f"package-{index // 20}/file-{index}.{suffix}", text)
    for index in range(10):
        _write(folder / f"app-{index}.yaml", to_yaml([fixtures.pod(index)]))
    subprocess.run(["git", "init", "--quiet", folder], check=True)


def _write_stream(folder: Path, count: int) -> None:
    """The apps differ only in their names, which is the worst case for a diff."""
    app = to_yaml([make_workload(name="NAME", pod=make_pod()), make_service("NAME")])
    _write(folder / "apps.yaml", "---\n".join(app.replace("NAME", f"app-{index}") for index in range(count)))


def _large_data() -> str:
    """A scanner's report, with every word that makes a file look worth parsing."""
    results = [
        {"id": f"CVE-{index}", "owner": {"apiVersion": "v1", "kind": "Pod"}, "scores": [index % 10, index % 7]}
        for index in range(47_000)
    ]
    with tempfile.TemporaryDirectory() as root:
        sides = {}
        for side in "without", "with":
            _write(Path(root, side, "app.yaml"), to_yaml([fixtures.pod(0)]))
            sides[side] = partial(_cost, "audit", "--fail-on", "warn", "-f", Path(root, side))
        _write(Path(root, "with/scan.json"), json.dumps({"target": "bin/grpc_health_probe", "results": results}))
        return f"audit of a folder with 4 MB of JSON data against one without: {_compared(*interleave(sides).values())}"
