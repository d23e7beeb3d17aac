"""How migrating a Helm chart grows with the number of its probes. Helm's CPU time is included."""

import json
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import command_cpu_seconds, interleave, ratio, run_podwright
from scripts.render_manifests import helm

POD = """\
{{- if .Values.KEY.enabled }}
---
apiVersion: v1
kind: Pod
metadata: {name: KEY}
spec:
  containers:
  - name: app
    image: KEY:1
    ports: [{containerPort: {{ .Values.KEY.port }}}]
    readinessProbe:
PROBE
{{- end }}
"""
IN_TEMPLATE = """\
      exec:
        command:
        - grpc_health_probe
        - -addr=:{{ .Values.KEY.port }}
        {{- if .Values.KEY.tls }}
        - -tls
        {{- end }}
      periodSeconds: {{ .Values.KEY.period }}"""
IN_VALUES = "      {{- toYaml .Values.KEY.probe | nindent 6 }}"


def run() -> Iterator[str]:
    os.environ["HELM_BIN"] = str(helm())
    yield _growth("a template each", IN_TEMPLATE, one_file=False)
    yield _growth("all in one template", IN_TEMPLATE, one_file=True)
    yield _growth("all in values.yaml", IN_VALUES, one_file=False)


def _growth(title: str, probe: str, *, one_file: bool) -> str:
    with tempfile.TemporaryDirectory() as root:
        sides = {}
        for count in 20, 200:
            chart = Path(root, str(count))
            _write_chart(chart, count, probe, one_file=one_file)
            sides[chart.name] = partial(command_cpu_seconds, partial(run_podwright, "migrate", "--check", chart))
        small, large = interleave(sides, rounds=3).values()
    times = f"{median(large):.1f} s of CPU against {median(small):.1f} s"
    return f"migrate of a chart with 200 probes against 20, {title}: {ratio(large, small)}; {times}"


def _write_chart(folder: Path, count: int, probe: str, *, one_file: bool) -> None:
    """Each service has its own values, and every other one is off by default."""
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    values: dict[str, dict[str, object]] = {}
    for number in range(count):
        key, port = f"svc{number}", 9000 + number
        values[key] = {"enabled": number % 2 == 0, "port": port, "tls": False, "period": 5}
        if probe == IN_VALUES:
            values[key]["probe"] = {"exec": {"command": ["grpc_health_probe", f"-addr=:{port}"]}}
        with (folder / "templates" / f"{'all' if one_file else key}.yaml").open("a") as file:
            file.write(POD.replace("PROBE", probe).replace("KEY", key))
    (folder / "values.yaml").write_text(json.dumps(values, indent=2))
