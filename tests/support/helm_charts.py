"""Small charts to migrate."""

import textwrap

CHART = "apiVersion: v2\nname: app\nversion: 0.1.0\n"
HEAD = """\
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: app
    image: app:1
    ports: [{containerPort: 50051}, {containerPort: {{ .Values.port | default 80 }}}]
    readinessProbe:
"""
EXEC = 'exec:\n  command: [grpc_health_probe, "-addr=:{{ .Values.port }}"]\n'
POD = "templates/pod.yaml"


def pod(probe):
    return HEAD + textwrap.indent(textwrap.dedent(probe).lstrip("\n"), " " * 6)


def make_chart(folder, probe=EXEC, values="port: 50051\n", files=()):
    for name, text in {"Chart.yaml": CHART, "values.yaml": values, POD: pod(probe), **dict(files)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
