"""Charts through real Helm."""

import codecs
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from scripts.render_manifests import helm
from tests.objects import make_view
from tests.support import podwright
from tests.support.helm_charts import CHART, EXEC, HEAD, POD, make_chart, pod
from webhook.files.helm import render
from webhook.files.migrate.migration import Migrator, after_migrations
from webhook.files.sources.interface import SourceOptions
from webhook.files.sources.mentions import MentionKind
from webhook.files.sources.problems import in_words
from webhook.files.sources.reading import read_inputs

GRPC = "grpc:\n  port: {{ .Values.port }}\n"
TIMEOUT = "timeoutSeconds: {{ .Values.t | default 1 }}\n"
IN_VALUES = 'port: 50051\nprobe:\n  exec:\n    command: [grpc_health_probe, "-addr=:50051"]\n  periodSeconds: 3\n'


@pytest.fixture(autouse=True)
def real_helm(monkeypatch):
    monkeypatch.setenv("HELM_BIN", str(helm()))


def migrate(folder, raise_timeout=False, **options):
    """Writes the edits, and returns why each probe was left."""
    inputs = read_inputs([str(folder)], SourceOptions(**options))
    assert not inputs.errors
    left = []
    for contents in inputs.contents:
        migration = Migrator(inputs, lambda _: make_view(), raise_timeout).migrate(contents)
        for edit in migration.fix.edits:
            edit.file.path.write_bytes(edit.data)
        left += [
            in_words(each.obstacle) if each.obstacle else each.verdict.reason
            for each in migration.decisions
            if not each.change
        ]
    return left


def rendered_probe(folder, *flags):
    output = subprocess.run([helm(), "template", folder, *flags], capture_output=True, check=True).stdout
    return yaml.safe_load(output)["spec"]["containers"][0]["readinessProbe"]


FORMS = {
    "a block list with nested quotes": (
        'exec:\n  command:\n  - "/bin/grpc_health_probe"\n  - "-addr=:{{ .Values.other | default "50051" }}"\n',
        'grpc:\n  port: {{ .Values.other | default "50051" }}\n',
    ),
    "a service": (
        "exec:\n  command: [grpc_health_probe, -addr, ':50051', '-service={{ .Values.name }}']  # why\n",
        "# why\ngrpc:\n  port: 50051\n  service: {{ .Values.name | quote }}\n",
    ),
    "printf": ('exec:\n  command:\n  - grpc_health_probe\n  - {{ printf "-addr=:%v" .Values.port | quote }}\n', GRPC),
    "a shell": ('exec:\n  command: [sh, -c, "grpc_health_probe -addr=localhost:{{ .Values.port }}"]\n', GRPC),
    "a flow mapping": ('exec: {command: [grpc_health_probe, "-addr=:{{ .Values.port }}"]}\n', GRPC),
    "native or else exec": (f"{{{{- if .Values.native }}}}\n{GRPC}{{{{- else }}}}\n{EXEC}{{{{- end }}}}\n", GRPC),
    "a timeout behind a condition": (
        """
        exec:
          command:
          - grpc_health_probe
          - -addr=:{{ .Values.port }}
          {{- with .Values.wait }}
          - -rpc-timeout={{ . }}
          {{- end }}
        """,
        GRPC,
    ),
    "a timeout that timeoutSeconds reads too": (
        EXEC.replace("]", ', "-rpc-timeout={{ .Values.t | default 1 }}s"]') + TIMEOUT,
        GRPC + TIMEOUT,
    ),
    "options from the values": (
        '{{- toYaml (omit .Values.options "enabled") | nindent 6 }}\n' + EXEC,
        '{{- toYaml (omit .Values.options "enabled" "exec") | nindent 6 }}\n' + GRPC,
    ),
}
VALUES = (
    "port: 50051\nname: '1'\nwait: 1s\naddr: 0.0.0.0:50051\nextra: []\noptions: {enabled: true, periodSeconds: 3}\n"
)


@pytest.mark.parametrize(("before", "after"), FORMS.values(), ids=FORMS)
def test_an_edit_keeps_the_expressions(tmp_path, before, after):
    assert migrate(make_chart(tmp_path, before, VALUES)) == []
    assert (tmp_path / POD).read_text() == pod(after)


BLOCK = "exec:\n  command:\n  - grpc_health_probe\n  - -addr=:{{ .Values.port }}\n"
BRANCHES = {
    "if": (BLOCK + "  {{- if .Values.tls }}\n  - -tls\n  {{- end }}\n", "tls=true"),
    "inline": (EXEC.replace("]", '{{ if eq .Values.name "safe" }}, "-tls"{{ end }}]'), "name=safe"),
    "range": (BLOCK + "  {{- range .Values.extra }}\n  - {{ . }}\n  {{- end }}\n", "extra={-tls}"),
    "a whole address": (EXEC.replace(":{{ .Values.port }}", "{{ .Values.addr }}"), "addr=unix:///health.sock"),
}


@pytest.mark.parametrize(("before", "setting"), BRANCHES.values(), ids=BRANCHES)
def test_exec_stays_for_the_values_that_need_it(tmp_path, before, setting):
    needed = rendered_probe(make_chart(tmp_path, before, VALUES), "--set", setting)
    migrate(tmp_path)
    assert rendered_probe(tmp_path) == {"grpc": {"port": 50051}}
    assert rendered_probe(tmp_path, "--set", setting) == needed
    once = (tmp_path / POD).read_text()
    migrate(tmp_path)
    assert (tmp_path / POD).read_text() == once


def test_a_branch_that_keeps_exec_is_a_use_once_the_edit_is_made(tmp_path):
    make_chart(tmp_path, BRANCHES["a whole address"][0], VALUES)
    inputs = read_inputs([str(tmp_path)])
    migrations = [Migrator(inputs, lambda _: make_view()).migrate(each) for each in inputs.contents]
    assert [use.kind for use in after_migrations(migrations, inputs).account().uses] == [MentionKind.KEPT_BRANCH]
    assert inputs.account().uses == []


def test_a_helper_that_a_subchart_calls_and_that_is_off_by_default(tmp_path):
    helper = '{{- define "probe" -}}\nexec:\n  command: [grpc_health_probe, "-addr=:{{.}}"]\n{{- end }}\n'
    caller = "{{- if .Values.on }}\n" + pod('{{- include "probe" .Values.port | nindent 6 }}\n') + "{{- end }}\n"
    make_chart(tmp_path, files={POD: "", "templates/_helpers.tpl": helper})
    make_chart(tmp_path / "charts/sub", files={"Chart.yaml": CHART.replace("app", "sub"), POD: caller})
    assert migrate(tmp_path) == []
    assert rendered_probe(tmp_path, "--set", "sub.on=true,sub.port=7") == {"grpc": {"port": 7}}


def test_a_handler_in_the_values_still_gives_way_to_the_users(tmp_path):
    assert migrate(make_chart(tmp_path, "{{- toYaml .Values.probe | nindent 6 }}\n", IN_VALUES)) == []
    assert rendered_probe(tmp_path) == {"grpc": {"port": 50051}, "periodSeconds": 3}
    own = rendered_probe(tmp_path, "--set", "probe.exec.command={check}")
    assert own == {"exec": {"command": ["check"]}, "periodSeconds": 3}


@pytest.mark.parametrize(
    ("head", "files", "cause"),
    [
        (
            HEAD.replace("spec:\n", "spec:\n  hostNetwork: {{ .Values.host }}\n"),
            {"ci/a.yaml": "host: true"},
            "host-net",
        ),
        ("{{- range list 50051 9 }}\n---\n" + HEAD, {}, "has to stay"),
    ],
    ids=["another values file", "another use of the text"],
)
def test_text_that_is_not_right_for_every_render_is_left_with_its_expression(tmp_path, head, files, cause):
    probe, end = (EXEC.replace(".Values.port", "."), "{{- end }}") if "range" in head else (EXEC, "")
    template = pod(probe).replace(HEAD, head.replace(".Values.port", "$.Values.port")) + end
    note = migrate(make_chart(tmp_path, files={POD: template, **files}))[0]
    assert cause in note and "grpc: { port: {{ ." in note and "50051" not in note
    assert (tmp_path / POD).read_text() == template


def test_advice_for_a_flag_from_the_values_names_the_risk(tmp_path):
    [note] = migrate(make_chart(tmp_path, EXEC.replace("]", ', "-tls={{ .Values.tls }}"]'), "port: 50051\ntls: false"))
    assert "keep exec behind an `if` for values that add TLS" in note


def test_a_port_that_comes_from_the_values_through_env_is_not_frozen(tmp_path):
    template = (
        pod(EXEC.replace("{{ .Values.port }}", "$(PORT)")) + "    env: [{name: PORT, value: '{{ .Values.port }}'}]\n"
    )
    assert migrate(make_chart(tmp_path, files={POD: template})) == []
    assert rendered_probe(tmp_path, "--set", "port=7") == {"grpc": {"port": 7}}
    hidden = template.replace("'{{ .Values.port }}'", "'{{ if true }}{{ .Values.port }}{{ end }}'")
    [note] = migrate(make_chart(tmp_path, files={POD: hidden}))
    assert "its variable PORT" in note and "50051" not in note


@pytest.mark.parametrize("line", ['{{- include "flags" . }}', '{{- include "flags" . | trim | nindent 8 }}'])
def test_flags_that_a_helper_may_add_keep_the_probe(tmp_path, line):
    helper = '{{ define "flags" }}{{ if .Values.tls }}\n        - -tls{{ end }}{{ end }}'
    files = {POD: pod(BLOCK) + line + "\n", "templates/_a.tpl": helper}
    assert migrate(make_chart(tmp_path, values="port: 50051\ntls: false", files=files))
    assert (tmp_path / POD).read_text() == files[POD]


def test_a_probe_that_is_kept_with_the_given_values_is_not_split(tmp_path):
    before = BRANCHES["if"][0]
    assert migrate(make_chart(tmp_path, before), settings=("tls=true",)) == ["transport-security"]
    assert (tmp_path / POD).read_text() == pod(before)


def test_random_output_is_no_obstacle_but_any_other_change_is(tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: x{{ CODE }}}\n"
    probe = "{{- toYaml .Values.probe | nindent 6 }}\n"
    make_chart(tmp_path, probe, IN_VALUES, {"templates/a.yaml": secret.replace("CODE", "toJson .Values | sha1sum")})
    assert "stringData.key would change too" in migrate(tmp_path)[0]
    (tmp_path / "templates/a.yaml").write_text(secret.replace("CODE", "randAlpha 20"))
    assert migrate(tmp_path) == []


def test_the_timeout_is_raised_on_request(tmp_path):
    make_chart(tmp_path, EXEC.replace("]", ", -rpc-timeout=4s]") + "timeoutSeconds: 2\n")
    assert migrate(tmp_path, raise_timeout=True) == []
    assert (tmp_path / POD).read_text() == pod(GRPC + "timeoutSeconds: 5\n")


@pytest.mark.parametrize("major", [3, 4])
def test_encoding_and_line_ends_stay(tmp_path, monkeypatch, major):
    def saved(probe):
        return codecs.BOM_UTF8 + pod(probe).replace("\n", "\r\n").encode()

    monkeypatch.setenv("HELM_BIN", str(helm(major)))
    (make_chart(tmp_path) / POD).write_bytes(saved(EXEC))
    assert migrate(tmp_path) == []
    assert (tmp_path / POD).read_bytes() == saved(GRPC)


@pytest.mark.parametrize(
    ("probe", "values"), [(BRANCHES["if"][0], VALUES), ("{{- toYaml .Values.probe | nindent 6 }}\n", IN_VALUES)]
)
def test_a_chart_saved_on_windows_gets_the_same_edits(tmp_path, probe, values):
    clean, windows = (make_chart(tmp_path / name, probe, values) for name in ("clean", "windows"))
    for name, encoding in (POD, "utf-8-sig"), ("values.yaml", "utf-16"):
        (windows / name).write_text((clean / name).read_text(), encoding, newline="\r\n")
    assert migrate(windows) == migrate(clean)
    for name, encoding in (POD, "utf-8-sig"), ("values.yaml", "utf-16"):
        assert (windows / name).read_bytes() == (clean / name).read_text().replace("\n", "\r\n").encode(encoding)


def test_local_dependencies_are_copied_and_remote_ones_are_named(tmp_path):
    needs = CHART + "dependencies: [{name: lib, version: 0.1.0, repository: 'REPOSITORY'}]\n"
    library = {"Chart.yaml": CHART.replace("app", "lib") + "type: library\n", POD: ""}
    make_chart(tmp_path / "lib", files=library | {"templates/_a.tpl": '{{ define "period" }}3{{ end }}'})
    probe = EXEC + 'periodSeconds: {{ include "period" . }}\n'
    app = make_chart(tmp_path / "app", probe, files={"Chart.yaml": needs.replace("REPOSITORY", "oci://127.0.0.1:9/a")})
    assert "lacks the dependencies lib" in str(read_inputs([str(app)]).errors[0])
    (app / "Chart.yaml").write_text(needs.replace("REPOSITORY", "file://../lib"))
    assert migrate(app) == [] and not (app / "charts").exists()


def test_the_advice_for_a_shared_chart_keeps_a_path_of_dots(tmp_path):
    make_chart(tmp_path / "lib", files={"Chart.yaml": CHART.replace("app", "lib")})
    needs = CHART + "dependencies: [{name: lib, version: 0.1.0, repository: 'file://..'}]\n"
    app = make_chart(tmp_path / "lib/app", files={"Chart.yaml": needs, POD: ""})
    lines = podwright("migrate", ".", cwd=app).stderr.splitlines()
    assert any(line.endswith("podwright migrate --write ..") for line in lines), lines


def test_a_probe_in_a_packed_subchart_is_found_and_left(tmp_path):
    sub = make_chart(tmp_path / "sub", files={"Chart.yaml": CHART.replace("app", "sub")})
    app = make_chart(tmp_path / "app", files={POD: ""})
    subprocess.run([helm(), "package", sub, "-d", app / "charts"], capture_output=True, check=True)
    assert "packed dependency" in migrate(app)[0]
    sub = sub.rename(app / "charts/sub")
    assert migrate(app) == [] and (sub / POD).read_text() == pod(GRPC)
    assert "pack the subcharts again" in str(read_inputs([str(app)]).skipped[0])


def test_a_helm_test_is_a_use_of_its_image(tmp_path):
    make_chart(tmp_path, EXEC, files={POD: HEAD.replace("readinessProbe:", "command: [grpc_health_probe]")})
    [use] = read_inputs([str(tmp_path)]).account().uses
    assert (use.line, use.image) == (9, "app:1")


def test_a_chart_that_needs_values_is_never_clean(tmp_path):
    chart = make_chart(tmp_path / "chart", EXEC + 'periodSeconds: {{ required "period is needed" .Values.period }}\n')
    result = podwright("migrate", "--check", chart)
    assert result.returncode == 2 and "period is needed" in result.stderr and "--values or --set" in result.stderr
    (tmp_path / "mine.yaml").write_text("period: 3")
    assert podwright("migrate", "--check", chart, "--values", tmp_path / "mine.yaml").returncode == 1
    report = json.loads(podwright("audit", "-f", chart, "--set", "period=3", "-o", "sarif").stdout)
    [location] = (result["locations"][0]["physicalLocation"] for result in report["runs"][0]["results"])
    assert location["artifactLocation"]["uri"].endswith(POD) and location["region"]["startLine"] == 9


def test_helm_is_needed_only_for_a_chart_that_mentions_the_tool_or_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_BIN", str(tmp_path / "absent"))
    chart = make_chart(tmp_path / "chart", GRPC + "# once grpc_health_probe\n")
    assert not read_inputs([str(tmp_path)]).errors
    assert "needs Helm" in str(read_inputs([str(chart)], SourceOptions(whole=(str(chart),))).errors[0])
    make_chart(chart)
    assert "needs Helm" in str(read_inputs([str(chart / POD)]).errors[0])
    assert "needs Helm" in read_inputs([str(tmp_path)]).unsearched[0].cause


DOCKERFILE = "FROM scratch\nCOPY grpc_health_probe /\nCOPY server /\n"


@pytest.mark.parametrize("cause", ["needs Helm", "period is needed", "Chart.yaml"])
def test_a_chart_in_a_folder_that_does_not_render_is_listed_and_holds_the_binary(tmp_path, monkeypatch, cause):
    probe = 'exec: {command: [check]}\nperiodSeconds: {{ required "period is needed" .Values.period }}\n'
    chart = make_chart(tmp_path / "chart", probe, files={"Chart.yaml": "[" if cause == "Chart.yaml" else CHART})
    if cause == "needs Helm":
        monkeypatch.setenv("HELM_BIN", str(tmp_path / "absent"))
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    (tmp_path / "pod.yaml").write_text(
        pod(GRPC).replace("{{ .Values.port }}", "80").replace("{{ .Values.port | default 80 }}", "80")
    )
    result = podwright("remove-binary", "--write", tmp_path)
    assert result.returncode == 1 and f"{chart}: not searched" in result.stderr
    assert (tmp_path / "Dockerfile").read_text() == DOCKERFILE
    (chart / POD).write_text(pod(probe.replace("check", "grpc_health_probe")))
    for command in ("migrate", "--check"), ("audit", "-f"):
        result = podwright(*command, tmp_path)
        assert result.returncode == 2 and f"{chart}: not searched" in result.stderr and cause in result.stderr
        assert podwright(*command, chart).returncode == 2


def test_a_liveness_probe_with_a_templated_port_has_its_service_as_a_sign(tmp_path):
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n"
    service += "spec: {selector: {a: b}, ports: [{port: {{ .Values.port }} }]}\n"
    text = pod(EXEC).replace("readinessProbe", "livenessProbe").replace("{name: app}", "{name: app, labels: {a: b}}")
    make_chart(tmp_path, files={POD: text, "templates/service.yaml": service})
    assert "Probes migrated: 1" in podwright("migrate", "--write", tmp_path).stderr


@pytest.mark.parametrize("in_values", [True, False])
def test_both_commands_warn_of_reused_values_if_the_probe_lives_there(tmp_path, in_values):
    probe, values = ("{{- toYaml .Values.probe | nindent 6 }}\n", IN_VALUES) if in_values else (EXEC, VALUES)
    make_chart(tmp_path / "chart", probe, values)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/Dockerfile").write_text(DOCKERFILE)
    for command in "migrate", "remove-binary":
        result = podwright(command, "--write", tmp_path)
        assert result.returncode == 0 and result.stderr.count("--reuse-values") == in_values


def test_a_render_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "TIMEOUT_SECONDS", 0.5)
    make_chart(tmp_path, EXEC + "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}")
    assert "Helm took more than" in str(read_inputs([str(tmp_path)]).errors[0])


def test_a_named_template_brings_its_chart(tmp_path, monkeypatch):
    monkeypatch.chdir(make_chart(tmp_path))
    assert migrate(Path(POD)) == []
    assert (tmp_path / POD).read_text() == pod(GRPC)


CASES = Path(__file__).with_name("charts")
FROM_VALUES = "{{- toYaml .Values.probe | nindent 6 }}\n"


def test_the_branch_that_keeps_exec_in_a_range_renders_as_before(tmp_path):
    chart, flags = shutil.copytree(CASES / "chart-range-args", tmp_path / "c"), ("--set", "services.a.probeArgs={-tls}")
    before = rendered_probe(chart, *flags)
    assert migrate(chart) == []
    assert rendered_probe(chart, *flags) == before and rendered_probe(chart) == {"grpc": {"port": 50051}}


@pytest.mark.parametrize("major", [3, 4])
def test_edited_values_have_to_pass_the_schema(tmp_path, monkeypatch, major):
    monkeypatch.setenv("HELM_BIN", str(helm(major)))
    chart = shutil.copytree(CASES / "chart-schema", tmp_path / "c")
    assert "values.schema.json has to allow grpc" in migrate(chart)[0] and "exec" in rendered_probe(chart)
    schema = json.loads((chart / "values.schema.json").read_text()) | {"required": ["licence"]}
    (chart / "values.schema.json").write_text(json.dumps(schema))
    assert "values.schema.json has to allow grpc" in migrate(chart)[0]
    (chart / "values.schema.json").write_text(json.dumps({"$ref": "other.json"}))
    assert "refers to other files" in migrate(chart)[0]
    schema["properties"]["probe"]["properties"]["grpc"] = {}
    (chart / "values.schema.json").write_text(json.dumps(schema))
    assert migrate(chart) == [] and rendered_probe(chart, "--set", "licence=a") == {"grpc": {"port": 50051}}


def test_a_local_dependency_loses_the_files_that_helm_would_not_pack(tmp_path):
    folder = shutil.copytree(CASES / "file-dependency-dotfile", tmp_path / "c")
    (folder / "ledger/.helmignore").write_text("# drafts\n*.bak\ntemplates/old/\n")
    (folder / "ledger/templates/old").mkdir()
    for name in "d.bak", "old/d.yaml":
        (folder / "ledger/templates" / name).write_text("{{")
    result = podwright("migrate", "--write", folder)
    assert result.returncode == 0 and "not searched" not in result.stderr and "Kept: 0" in result.stderr
    assert "grpc:" in (folder / "ledger/templates/d.yaml").read_text()


@pytest.mark.parametrize(("demand", "least"), [("kubeVersion: '>= 1.90.0-0 < 1.99'\n", "1.90"), ("", "1.34")])
def test_a_chart_may_demand_a_newer_kubernetes(tmp_path, demand, least):
    check = f'{{{{ if semverCompare "<{least}" .Capabilities.KubeVersion.Version }}}}{{{{ fail "old" }}}}{{{{ end }}}}'
    assert migrate(make_chart(tmp_path, files={"Chart.yaml": CHART + demand, "templates/a.yaml": check})) == []
    assert (tmp_path / POD).read_text() == pod(GRPC)


ENV = "    env:\n    - {name: PORT, value: '{{ .Values.port }}'}\n"
BY_VARIABLE = pod(EXEC.replace("{{ .Values.port }}", "$(PORT)"))
UNCERTAIN = {
    "a service that a user's grpc would gain": (pod(FROM_VALUES), IN_VALUES.replace("]", ", -service=a]"), "inherit"),
    "a default that is merged": (
        pod("{{- toYaml (merge dict (.Values.own | default dict) .Values.probe) | nindent 6 }}\n"),
        IN_VALUES,
        "merges this probe",
    ),
    "an exec that is read elsewhere": (
        pod(FROM_VALUES) + "{{ if .Values.on }}    args: {{ toJson .Values.probe.exec.command }}{{ end }}",
        IN_VALUES,
        "reads its exec",
    ),
    "a variable in the values": (pod(FROM_VALUES) + ENV, IN_VALUES.replace(":50051", ":$(PORT)"), "variable PORT"),
    "env that the values extend": (
        BY_VARIABLE + ENV + "    {{- with .Values.env }}\n    {{- toYaml . | nindent 4 }}\n    {{- end }}\n",
        VALUES,
        "variable PORT",
    ),
    "env under a condition": (BY_VARIABLE + "{{- if .Values.port }}\n" + ENV + "{{- end }}", VALUES, "variable PORT"),
    "a flag from a variable": (
        "{{- $flag := .Values.flag }}\n" + pod(EXEC.replace("]", ', "{{ $flag }}"]')),
        VALUES + "flag: -v",
        "grpc",
    ),
    "an expression that cannot be varied": (
        pod(EXEC + "periodSeconds: {{ len (.Values.port | upper) }}\n"),
        "port: '50051'",
        "cannot be checked",
    ),
}


@pytest.mark.parametrize(("template", "values", "cause"), UNCERTAIN.values(), ids=UNCERTAIN)
def test_what_other_values_could_break_is_left_with_the_next_step(tmp_path, template, values, cause):
    [note] = migrate(make_chart(tmp_path, values=values, files={POD: template}))
    assert cause in note and "eplace exec with" in note.rpartition(". ")[2]
    assert (tmp_path / POD).read_text() == template and (tmp_path / "values.yaml").read_text() == values


def test_more_probes_take_no_more_renders(tmp_path, monkeypatch):
    runs, real_run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **more: runs.append(args) or real_run(*args, **more))

    def renders(count):
        own = "{{- if .Values.on }}\n" + pod(BRANCHES["if"][0]) + "{{- end }}\n"
        files = {f"templates/{n}.yaml": own.replace(".Values.", f".Values.s{n}.") for n in range(count)}
        values = "".join(f"s{n}: {{port: 50051}}\n" for n in range(count))
        runs.clear()
        left = migrate(make_chart(tmp_path / str(count), values=values, files=files | {POD: ""}))
        assert left == ["transport-security"] * count
        return len(runs)

    assert renders(8) == renders(1)
