"""Seeded charts whose probes read their values in every scope, and an independent judge of what an edit did to them."""

import json
import re
import textwrap

from tests.support.helm_charts import CHART

# What stands before and after the pod, and how a field of the service is read within it.
SCOPES = [
    ("", "", ".Values.KEY."),
    ("{{- with .Values.KEY }}\n", "{{- end }}\n", "."),
    ("{{- $svc := .Values.KEY }}\n", "", "$svc."),
    ("{{- range list .Values.KEY }}\n", "{{- end }}\n", "."),
    ('{{- range $_, $svc := pick .Values "KEY" }}\n', "{{- end }}\n", "$svc."),
    ('{{- define "KEY" }}\n', '{{- end }}\n{{ include "KEY" (dict "svc" .Values.KEY) }}\n', ".svc."),
    ("{{- if .Values.KEY.enabled }}\n", "{{- end }}\n", "$.Values.KEY."),
]
ADDRESSES = [
    "- -addr=:50051",
    "- -addr=:{{ @port }}",
    '- "-addr=localhost:{{ @port | default 50051 }}"',
    "- -addr={{ @addr }}",
    "- -addr={{ @host }}:{{ @port }}",
    '- {{ printf "-addr=%s:%v" @host @port | quote }}',
    "- -addr=:$(PORT)",
    "- -addr=$(ADDR)",
]
FLAGS = [
    "{{- if @tls }}\n- -tls\n{{- end }}",
    "{{- range @args }}\n- {{ . }}\n{{- end }}",
    "{{- with @args }}\n{{- toYaml . | nindent 8 }}\n{{- end }}",
    "{{- with @args }}\n{{- range . }}\n- {{ . | quote }}\n{{- end }}\n{{- end }}",
    "{{- with @service }}\n- -service={{ . }}\n{{- end }}",
    "{{- with @secure }}\n- -tls\n- -tls-server-name={{ .name }}\n{{- end }}",
    "{{- if @tls }}\n- -tls\n{{- else if @service }}\n- -service={{ @service }}\n{{- end }}",
    "- -service={{ @service }}",
    "- {{ @flag }}",
]
BESIDE = [
    "",
    "periodSeconds: {{ @period }}",
    "{{- toYaml @options | nindent 6 }}",
    "{{- with @extra }}\n{{- toYaml . | nindent 6 }}\n{{- end }}",
]
MORE_ENV = "    {{- range @env }}\n    - name: {{ .name }}\n      value: {{ .value | quote }}\n    {{- end }}\n"
POD = """\
---
apiVersion: v1
kind: Pod
metadata: {name: KEY}
spec:
  containers:
  - name: app
    image: app:1
    ports: [{containerPort: 50051}]
    env:
    - name: PORT
      value: {{ @port | quote }}
    - name: ADDR
      value: "{{ @addr }}"
"""
OWN_EXEC = {"exec": {"command": ["/bin/check"]}}
# The first of each is the default.
CHOICES = {
    "enabled": [True],
    "port": [50051, 9000, "7000"],
    "host": ["localhost", "", "db.example.com"],
    "addr": [":50051", ":9000", "localhost:9000", "db.example.com:50051", "unix:///run/health.sock"],
    "tls": [False, True],
    "args": [[], ["-tls"], ["-service=a", "-v"]],
    "service": ["", "shop.Cart", "1"],
    "secure": [{}, {"name": "shop"}],
    "flag": ["-v", "-tls"],
    "period": [3, 9],
    "options": [{"periodSeconds": 3}, {"failureThreshold": 9}, OWN_EXEC],
    "extra": [{}, {"failureThreshold": 9}, OWN_EXEC],
    "env": [[], [{"name": "PORT", "value": "1234"}]],
}
OWN_PROBES = [{}, OWN_EXEC, {"exec": None, "grpc": {"port": 9}}, {"exec": None, "tcpSocket": {"port": 9}}]


def write_chart(folder, rng, count):
    """Returns the keys of its services."""
    files, values = {"Chart.yaml": CHART}, {}
    for key in (f"svc{number}" for number in range(count)):
        before, after, prefix = rng.choice(SCOPES)
        command = ["/bin/grpc_health_probe", "-addr=:50051", *rng.choice([[], [], ["-service=shop"]])]
        values[key] = {name: each[0] for name, each in CHOICES.items()}
        if rng.random() < 0.15:
            values[key]["probe"], probe = {"exec": {"command": command}}, "{{- toYaml @probe | nindent 6 }}"
        else:
            items = ["- grpc_health_probe", rng.choice(ADDRESSES), *rng.sample(FLAGS, rng.randint(0, 2))]
            parts = ["exec:\n  command:\n" + textwrap.indent("\n".join(items), "  "), rng.choice(BESIDE)]
            probe = "\n".join(filter(None, rng.sample(parts, 2)))
        pod = POD + (MORE_ENV if rng.random() < 0.2 else "") + "    readinessProbe:\n" + textwrap.indent(probe, " " * 6)
        files[f"templates/{key}.yaml"] = f"{before}{pod}\n{after}".replace("@", prefix).replace("KEY", key)
    files["values.yaml"] = json.dumps(values, indent=2)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return list(values)


def random_values(rng, keys):
    def service():
        changed = {name: rng.choice(each) for name, each in CHOICES.items() if rng.random() < 0.5}
        return changed | {"probe": rng.choice(OWN_PROBES)}

    return {key: service() for key in keys}


def rewritten(container):
    """The container with a native probe that asks the same, or None if there is none."""
    probe, env = dict(container["readinessProbe"]), {each["name"]: each["value"] for each in container["env"]}
    program, *arguments = (probe.pop("exec", None) or OWN_EXEC["exec"])["command"]
    expanded = (re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], each) for each in arguments)
    flags = dict(each.partition("=")[::2] for each in expanded)
    host, _, port = flags.get("-addr", "").rpartition(":")
    if "grpc_health_probe" not in program or "-tls" in flags or host not in ("", "localhost"):
        return None
    grpc = {"port": int(port)} | ({"service": flags["-service"]} if flags.get("-service") else {})
    return container | {"readinessProbe": probe | {"grpc": grpc}}


def as_kubernetes_reads(value):
    """A null is no key, and an empty service is none."""
    if isinstance(value, dict):
        return {
            key: as_kubernetes_reads(each) for key, each in value.items() if each not in (None, "") or key == "value"
        }
    return [as_kubernetes_reads(each) for each in value] if isinstance(value, list) else value
