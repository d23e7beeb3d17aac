"""Reviews a second against OPA and against the floor, each server on one core and the load on another."""

import http.client
import json
import os
import random
import shutil
import ssl
import statistics
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jsonpatch

from benchmarks import fixtures
from benchmarks.measure import interleave, ratio
from webhook import names
from webhook.demo.binaries import fetch
from webhook.demo.install import LocalInstall
from webhook.demo.process import free_port, wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, Strings, labels_of

HERE = Path(__file__).parent
NAMESPACE, REVIEWS, SECONDS, CONNECTIONS = "peer", 1000, 5, 16
_GETS = ('resource="pods"', 'resource="nodes"', 'resource="namespaces"')


def _worked_out(node_labels: Strings) -> Object:
    """Written apart from podwright's rules, so that the check of agreement can fail."""
    role = "control-plane" if "node-role.kubernetes.io/control-plane" in node_labels else "worker"
    facts = {key: node_labels[key] for key in (names.ZONE, names.REGION) if key in node_labels} | {names.ROLE: role}
    return {"facts": facts, "labels": facts | {names.LABELLED: "true"}}


class Race:
    def __init__(self, install: LocalInstall, nodes: int) -> None:
        self._install, self._plane, self._cluster, self._nodes = install, install.plane, install.plane.cluster, nodes
        self._server_core, self._load_core = sorted(os.sched_getaffinity(0))[:2]
        self._targets = {
            "podwright": (install.port, "/mutate"),
            "OPA": (free_port(), "/v0/data/podwright/main"),
            "floor": (free_port(), "/"),
        }

    def run(self) -> Iterator[str]:
        if not shutil.which("wrk"):
            subprocess.run([HERE.parent / "scripts/apt-install", "wrk"], check=True)
        self._start(
            "floor", sys.executable, "-m", "benchmarks.floor", self._install.directory, str(self._targets["floor"][0])
        )
        yield self._capture()
        self._start_opa()
        pin = [
            "taskset",
            "--all-tasks",
            "--pid",
            "--cpu-list",
            str(self._server_core),
            str(self._install.process.child.pid),
        ]
        subprocess.run(pin, check=True, stdout=subprocess.DEVNULL)
        for kind in "Binding", "Pod":
            file = self._install.directory / f"{kind}.jsonl"
            self._check_agreement(file)
            rounds = interleave({name: partial(self._load, name, file) for name in self._targets})
            rates, tails = ({name: [each[column] for each in rounds[name]] for name in rounds} for column in (0, 1))
            yield (
                f"{kind} reviews a second: {ratio(rates['podwright'], rates['OPA'])} OPA's, p99 "
                f"{ratio(tails['podwright'], tails['OPA'])}; {ratio(rates['podwright'], rates['floor'])} the "
                "floor's"
            )
            for name in rounds:
                yield (
                    f"  {name}: {statistics.median(rates[name]):,.0f} a second, p99 "
                    f"{statistics.median(tails[name]):.1f} ms"
                )

    def _start(self, name: str, *command: str | Path) -> None:
        process = self._plane.run(name, ["taskset", "--cpu-list", str(self._server_core), *command])

        def listening() -> bool:
            process.check_alive()
            try:
                self._connect(name).connect()
            except OSError:
                return False
            return True

        wait_for(name, listening)

    def _connect(self, name: str) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self._install.directory / "ca.crt")
        return http.client.HTTPSConnection("127.0.0.1", self._targets[name][0], context=context, timeout=10)

    def _capture(self) -> str:
        """Have the API server send its reviews to the floor too. Dry-run binds leave the pods in podwright's cache."""
        url = path("mutatingwebhookconfigurations")
        webhooks = self._cluster.get(f"{url}/podwright")["webhooks"][:2]
        for webhook in webhooks:
            webhook["clientConfig"]["url"] = f"https://127.0.0.1:{self._targets['floor'][0]}/capture"
            webhook["reinvocationPolicy"] = "Never"
        self._cluster.send(
            "POST", url, body={"metadata": {"name": "capture"}, "webhooks": webhooks}
        )  # sorts before ours
        pods, file = path("pods", NAMESPACE), self._install.directory / "Pod.jsonl"
        wait_for(
            "the capture",
            lambda: self._cluster.send("POST", pods, {"dryRun": "All"}, fixtures.pod(0)) and file.exists(),
        )
        file.unlink()
        fixtures.create_all(
            self._plane, pods, (fixtures.pod(index, schedulerName="nobody") for index in range(REVIEWS))
        )
        # A replayed review creates no pod. Unless it says so, podwright suspects a refusal and waits for a dry run.
        file.write_bytes(file.read_bytes().replace(b'"dryRun":false', b'"dryRun":true'))
        unscheduled, choose = list(self._cluster.list(pods, metadata=True)), random.Random(1)
        before = self._gets()
        for pod in unscheduled:
            metadata = {field: pod["metadata"][field] for field in ("name", "namespace", "uid")}
            binding = {
                "metadata": metadata,
                "target": {"kind": "Node", "name": fixtures.node_name(choose.randrange(self._nodes))},
            }
            self._cluster.send("POST", f"{pods}/{metadata['name']}/binding", {"dryRun": "All"}, binding)
        made = self._gets() - before
        self._cluster.send("DELETE", f"{url}/capture")
        return f"API requests per bind when the caches hit: {made / len(unscheduled):g}"

    def _gets(self) -> float:
        lines = self._plane.kubectl("get", "--raw", "/metrics").stdout.splitlines()
        counted = (line for line in lines if line.startswith("apiserver_request_total") and 'verb="GET"' in line)
        return sum(float(line.rpartition(" ")[2]) for line in counted if any(map(line.__contains__, _GETS)))

    def _start_opa(self) -> None:
        def listed(resource: str, namespace: str | None = None) -> Iterator[Object]:
            return (each["metadata"] for each in self._cluster.list(path(resource, namespace), metadata=True))

        pods = {
            each["name"]: {field: each[field] for field in ("labels", "annotations")}
            for each in listed("pods", NAMESPACE)
        }
        data = {
            "pods": {NAMESPACE: pods},
            "namespaces": {each["name"]: each["labels"] for each in listed("namespaces")},
            "nodes": {each["name"]: _worked_out(each["labels"]) for each in listed("nodes")},
        }
        folder = self._install.directory
        (folder / "data.json").write_text(json.dumps(data))
        self._start(
            "OPA",
            fetch("opa 1.17.*") / "opa",
            "run",
            "--server",
            f"--addr=127.0.0.1:{self._targets['OPA'][0]}",
            f"--tls-cert-file={folder}/tls.crt",
            f"--tls-private-key-file={folder}/tls.key",
            "--log-level=error",
            "--skip-version-check",
            "--optimize-store-for-read-speed",
            HERE / "peer.rego",
            folder / "data.json",
        )

    def _check_agreement(self, file: Path) -> None:
        connections = {name: self._connect(name) for name in ("podwright", "OPA")}
        for body in file.read_bytes().splitlines():
            original, results = json.loads(body)["request"]["object"], []
            for name, connection in connections.items():
                connection.request("POST", self._targets[name][1], body, {"Content-Type": "application/json"})
                patch = b64decode(json.load(connection.getresponse())["response"]["patch"])
                patched = jsonpatch.apply_patch(original, patch.decode())
                results.append((labels_of(patched), patched.get("spec")))
            if results[0] != results[1] or not {names.ZONE, names.REWRITTEN} & results[0][0].keys():
                raise SystemExit(f"podwright and OPA disagree: {results}")

    def _load(self, name: str, file: Path) -> tuple[float, float]:
        port, route = self._targets[name]
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", str(HERE / "load.lua")]
        command = [
            "taskset",
            "--cpu-list",
            str(self._load_core),
            "wrk",
            *options,
            f"https://127.0.0.1:{port}{route}",
            "--",
            str(file),
        ]
        rate, p99, errors = map(float, subprocess.check_output(command, text=True).splitlines()[-1].split())
        if errors:
            raise SystemExit(f"{name} failed {errors:g} requests")
        return rate, p99
