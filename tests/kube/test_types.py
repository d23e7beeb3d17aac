"""Typical slips must be type errors."""

import re
import subprocess
import sys
from pathlib import Path

HEADER = """\
from webhook.kube.objects import labels_of
from webhook.kube.types import Container, Namespace, Pod
from webhook.probes.rules.mesh import mesh_of
from webhook.probes.rules.reasons import Objection, Reason
def use(pod: Pod, namespace: Namespace, container: Container) -> None:
"""
RIGHT = ['pod["spec"]', "mesh_of(pod, namespace)", 'Objection(Reason.HOST_NETWORK, "")', "labels_of(pod)"]
WRONG = [
    'pod["spce"]',
    'pod["spec"]["containers"][0]["livenessProbe"]["timeout"]',
    "mesh_of(namespace, container)",
    "mesh_of(namespace, namespace)",
    "mesh_of(pod, pod)",
    'Objection("host-netwrok", "")',
    'Objection(Reason.HOST_NETWROK, "")',
    "labels_of(container)",
]


def test_mypy_refuses_exactly_the_slips(tmp_path):
    sample = tmp_path / "sample.py"
    sample.write_text(HEADER + "".join(f"    {line}\n" for line in RIGHT + WRONG))
    command = [sys.executable, "-m", "mypy", str(sample)]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    lines = sample.read_text().splitlines()
    refused = {lines[int(number) - 1].strip() for number in re.findall(r"sample\.py:(\d+): error", output)}
    assert refused == set(WRONG), output
