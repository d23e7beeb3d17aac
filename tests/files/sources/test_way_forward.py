"""What blocks nothing, what the user can set aside, and the next step for the rest."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from scripts.render_manifests import helm
from tests.files.sources.test_listing import git
from tests.objects import make_view
from tests.support import podwright
from tests.support.repository import run, write
from tests.support.samples import AFTER, BEFORE, HEAD, pod_text
from webhook.demo.binaries import control_plane_binaries
from webhook.files.migrate.migration import Migrator, freed_images
from webhook.files.migrate.run import report_lines
from webhook.files.sources.interface import SourceOptions
from webhook.files.sources.problems import gap_lines
from webhook.files.sources.reading import read_inputs
from webhook.files.sources.set_aside import set_aside_lines

TOOL = "grpc_health_probe"
NAME = "grpc-health-probe"
TREES = Path(__file__).parents[2] / "cli/trees"
CHART = "apiVersion: v2\nname: c\nversion: 0.1.0\n"
NEEDY_CHART = CHART + "dependencies: [{name: db, version: 0.1.0, repository: 'https://charts.example.com'}]\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HELM_BIN", str(helm()))


def read(files, *ignore, path="."):
    write(Path(), files)
    return read_inputs([path], SourceOptions(ignore=ignore, only_probes=True))


def migrations(inputs):
    return [Migrator(inputs, lambda _: make_view()).migrate(each) for each in inputs.contents]


def edited(inputs):
    return sorted(edit.file.name for each in migrations(inputs) for edit in each.fix.edits)


def globs_in(step):
    return [word for word in shlex.split(step.partition("pass ")[2]) if word != "--ignore"]


RUN_NOTHING = {
    **dict.fromkeys(["go.sum", "go.mod", "a/Cargo.lock", "package-lock.json", "vendor/modules.txt"], f'"{NAME}"'),
    **dict.fromkeys(["renovate.json", ".github/renovate.json5", ".github/dependabot.yml", "CODEOWNERS"], f'"{NAME}"'),
    "default.json": json.dumps({"$schema": "https://docs.renovatebot.com/renovate-schema.json", "a": NAME}),
    "pod.yaml": HEAD.replace("- name: app", f"- name: {NAME}"),
    "pod.json": json.dumps({"kind": "Pod", "spec": {"containers": [{"name": NAME, "image": "a"}]}}),
    "pod.yaml.j2": f"{{% if a %}}\n  initContainers:\n  - image: a\n    env:\n    - name: A\n    name: {NAME}",
    "compose.yaml": f"services:\n  a:\n    container_name: {NAME}",
    "check.sh": f"/bin/{TOOL} --version || true",
    "Makefile": f"check:\n\t{TOOL} -version",
    ".github/ci.yml": f"steps:\n- run: {TOOL} --version",
}
STILL_USES = {
    "lock.sh": TOOL,
    "renovate.yaml": HEAD + f"    command: [{TOOL}]",
    "values.yaml": f"command:\n  name: {NAME}",
    "pod.yaml": HEAD + f"    command: [sh, -c, '{TOOL} --version']",
    "compose.yaml": f"services: {{a: {{healthcheck: {{test: '{TOOL} --version'}}}}}}",
    "both.sh": f"{TOOL} --version && {TOOL} -addr=:1",
    "flag.sh": f"{TOOL} -version=false -addr=:1",
}


@pytest.mark.parametrize("name", RUN_NOTHING)
def test_what_runs_nothing_is_passed_over(name):
    inputs = read({name: RUN_NOTHING[name]})
    assert (inputs.account().uses, len(inputs.account().passed_over)) == ([], 1)
    assert bool(inputs.account().version_checks) == ("version" in RUN_NOTHING[name])


@pytest.mark.parametrize("name", STILL_USES)
def test_what_only_looks_like_that_is_a_use(name):
    assert len(read({name: STILL_USES[name]}).account().uses) == 1


def test_a_version_check_that_an_image_runs_is_a_use():
    dockerfile = f"FROM a\nCOPY {TOOL} /bin/{TOOL}\nENTRYPOINT /start.sh"
    uses = read({"Dockerfile": dockerfile, "start.sh": f"set -e\n{TOOL} --version"}).account().uses
    assert "start.sh" in [use.file for use in uses]


@pytest.mark.parametrize(
    ("glob", "left"),
    [
        ("hack", ["b[1].sh"]),
        ("./hack", ["b[1].sh", "x/hack/c.sh"]),
        ("x/", ["b[1].sh", "hack/a.sh"]),
        ("*.sh", []),
        ("*/*.sh", ["b[1].sh", "x/hack/c.sh"]),
        ("**/hack/*.sh", ["b[1].sh"]),
        ("hac", ["b[1].sh", "hack/a.sh", "x/hack/c.sh"]),
        ("", ["b[1].sh", "hack/a.sh", "x/hack/c.sh"]),
    ],
)
def test_globs(glob, left):
    inputs = read(dict.fromkeys(["hack/a.sh", "b[1].sh", "x/hack/c.sh"], TOOL), glob)
    assert [use.file for use in inputs.account().uses] == left
    assert (len(inputs.set_aside), bool(inputs.idle_options)) == (3 - len(left), len(left) == 3)


def test_a_glob_does_not_see_the_folders_above_the_search(tmp_path):
    assert len(read({"a.sh": TOOL}, tmp_path.name, path=str(tmp_path)).account().uses) == 1


@pytest.mark.parametrize("name", ["a.sh", "a b/[c]*.sh", "-x.sh", "it's.sh"])
def test_the_printed_flag_sets_aside_just_that_file(name):
    files = {name: TOOL, f"other/{name}": TOOL}
    [step] = [str(use.next_step) for use in read(files).account().uses if use.file == name]
    assert [use.file for use in read(files, *globs_in(step)).account().uses] == [f"other/{name}"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"{TOOL} # podwright: ignore\n{TOOL}", [2]),
        (f"# podwright: ignore, as it runs on a laptop\n{TOOL}\n{TOOL}", [3]),
        (f"# podwright: ignore\r\ntime \\\r\n  {TOOL}\r\n{TOOL}", [4]),
        (f"# podwright: ignored\n{TOOL}\necho podwright: ignore; {TOOL}", [2, 3]),
    ],
)
def test_a_comment_sets_aside_one_command(text, left):
    inputs = read({"a.sh": text})
    assert [use.line for use in inputs.account().uses] == left
    assert len(inputs.account().set_aside) == 2 - len(left)


def test_a_probe_that_is_set_aside_is_neither_migrated_nor_audited():
    files = {"a.yaml": BEFORE.rstrip() + " # podwright: ignore\n", "b.yaml": BEFORE, "c.yaml": BEFORE}
    write(Path(), files)
    audit = podwright("audit", "-f", ".", "--ignore", "c.yaml", "-o", "json")
    assert [each["file"] for each in json.loads(audit.stdout)["findings"]] == ["b.yaml"]
    result = podwright("migrate", ".", "--write", "--ignore", "c.yaml")
    assert {name: Path(name).read_text() for name in files} == files | {"b.yaml": AFTER}
    assert all("Set aside by --ignore or a comment: 2 mentions." in each.stderr for each in (audit, result))


@pytest.mark.parametrize(("comment", "globs"), [("# podwright: ignore\n", []), ("", ["c"]), ("", ["c/Chart.yaml"])])
def test_a_chart_is_set_aside(comment, globs):
    inputs = read({"c/Chart.yaml": comment + CHART, "c/templates/a.yaml": "{{ fail }}" + BEFORE}, *globs)
    assert (inputs.notes(), inputs.account().uses) == ([], [])
    assert set_aside_lines(inputs.set_aside) == ["Set aside by --ignore or a comment: 1 chart."]


def test_submodules_are_folded_and_set_aside(tmp_path):
    git(tmp_path, "init")
    for name in "abc":
        Path(name).mkdir()
        git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{name}")
    [notice] = map(str, gap_lines(read({}).gaps))
    assert notice.startswith("3 paths: not fully searched") and "git submodule update" in notice
    assert read({}, *globs_in(notice)).gaps == []
    inputs = read({".gitmodules": '# podwright: ignore\n[submodule "a"]\n path = a\n[submodule "b"]\n path = b\n'})
    assert [gap.subject for gap in inputs.gaps] == ["b", "c"] and len(inputs.set_aside) == 1


def test_absent_dependencies_are_folded_and_keep_an_image_from_being_called_free():
    files = {f"{name}/Chart.yaml": NEEDY_CHART for name in "abc"} | {"pod.yaml": BEFORE}
    inputs = read(files)
    [notice] = map(str, inputs.notes())
    assert "helm dependency build" in notice and freed_images(migrations(inputs), inputs, inputs.account().uses) == []
    assert notice.endswith("pass --ignore-external")
    inputs = read_inputs(["."], SourceOptions(ignore_external=True))
    assert (inputs.notes(), freed_images(migrations(inputs), inputs, inputs.account().uses)) == ([], ["app:1"])


def test_a_chart_with_an_absent_dependency_is_migrated_and_not_called_free():
    shutil.copytree(TREES / "absent-dependency", "repo")
    said = podwright("migrate", "--write", ".", cwd="repo").stderr
    assert "Probes migrated: 1" in said and "needs the binary in" not in said
    assert "run `helm dependency build shop`" in said and "--ignore shop/charts/worker" in said


@pytest.mark.parametrize(
    ("name", "text", "step"),
    [
        ("a.go", f'[]string{{"{TOOL}", "-addr=:9000"}},', "`GRPC: &corev1.GRPCAction{Port: 9000}`"),
        ("a.go", f'[]string{{"{TOOL}", fmt.Sprintf("-addr=:%d", p)}},\nx("-addr=:1")', "{Port: PORT}"),
        ("a.go", f'[]string{{"{TOOL}", "-addr=:9000", "-tls"}}', "has no TLS"),
        ("a.jsonnet", f"['{TOOL}', '-addr=:9', '-service=a.B']", "`grpc: { port: 9, service: 'a.B' }`"),
        ("a.cue", f'// {TOOL}\ncommand: ["{TOOL}",\n"-addr", "localhost:9"]', "`grpc: {port: 9}`"),
        ("a.tf", f'command = ["{TOOL}", "-addr=:9"]', "`grpc { port = 9 }`"),
        ("a.yaml.tpl", f'command: [{TOOL}, "-addr=:9", "-service=a"]', "`grpc: {port: 9, service: a}`"),
        ("values.yaml", f"customLivenessProbe: {{exec: {{command: [{TOOL}]}}}}", "pass this file with --values"),
        ("compose.yaml", f"services: {{a: {{healthcheck: {{test: [{TOOL}]}}}}}}", "needs the binary"),
    ],
)
def test_the_next_step_fits_the_language(name, text, step):
    [use] = read({name: text}).account().uses
    assert step in str(use.next_step)


def test_a_probe_in_a_chart_that_does_not_render_waits_for_the_chart():
    [use] = read({"c/Chart.yaml": CHART, "c/templates/a.yaml": "{{ nope }}" + BEFORE}).account().uses
    assert str(use.next_step).startswith("its chart was not rendered")


def test_each_line_is_reported_once_and_in_order():
    kept = pod_text(f"readinessProbe: {{exec: {{command: [{TOOL}, '-addr=:50051', -tls]}}}}")
    template = "{{ range list 1 2 3 }}\n---\n" + kept.replace("{name: app}", "{name: 'a{{ . }}'}") + "\n{{ end }}"
    inputs = read({"a.sh": TOOL, "c/Chart.yaml": CHART, "c/templates/a.yaml": template, "d.sh": TOOL, "e.yaml": kept})
    lines = [
        line for line in map(str, report_lines(migrations(inputs), inputs.account().uses)) if not line.startswith(" ")
    ]
    assert [line.partition(": ")[0] for line in lines] == ["a.sh:1", "c/templates/a.yaml:11", "d.sh:1", "e.yaml:9"]
    assert "and 2 more" in lines[1]


def test_a_manifest_that_git_ignores_is_checked_and_other_such_files_are_not(tmp_path):
    git(tmp_path, "init")
    others = {"out/scan.json": json.dumps({"kind": [TOOL]}), "out/a.sh": TOOL, ".cache/a.yaml": BEFORE}
    copied_chart = {"out/c/Chart.yaml": CHART, "out/c/templates/a.yaml": BEFORE}
    inputs = read({".gitignore": "out\n.cache", "out/a.yaml": BEFORE, **others, **copied_chart})
    assert (edited(inputs), inputs.account().uses, inputs.notes()) == (["out/a.yaml"], [], [])
    assert podwright("migrate", "--check", ".").returncode == 1


CRD, RUNTIME = ((TREES / "crd-without-grpc" / name).read_text() for name in ("crd.yaml", "runtime.yaml"))
EXEC = " " * 26 + "exec:"


@pytest.mark.parametrize(
    ("crd", "migrates"),
    [
        (CRD, False),
        (CRD.replace(EXEC, " " * 26 + "grpc: {type: object, properties: {port: {type: integer}}}\n" + EXEC), True),
        (CRD.partition("          properties:")[0] + "          x-kubernetes-preserve-unknown-fields: true", True),
        (CRD.replace("group: models", "group: other"), True),
    ],
    ids=["lacks", "has", "open", "other"],
)
@pytest.mark.parametrize(
    "places",
    [("crd.yaml", "r.yaml"), ("c/crds/crd.yaml", "c/templates/r.yaml"), ("c/templates/crd.yaml", "r.yaml")],
    ids=["manifests", "chart", "template"],
)
def test_a_custom_resource_needs_grpc_in_its_definition(crd, migrates, places):
    if "templates" in places[0]:
        crd = "{{- if .Values.crds }}\n" + crd + "\n{{- end }}"
    inputs = read({"c/Chart.yaml": CHART, places[0]: crd, places[1]: RUNTIME})
    [decision] = [decision for each in migrations(inputs) for decision in each.decisions]
    assert (bool(decision.change), bool(decision.obstacle and "has no `grpc`" in decision.obstacle.cause)) == (
        migrates,
        not migrates,
    )


def test_a_helper_that_a_custom_resource_shares_is_left():
    head, _, probe = RUNTIME.partition("      readinessProbe:\n")
    use = '      readinessProbe:\n{{ include "probe" . }}\n'
    pod = head.replace("models.example.com/v1", "v1").replace("Runtime", "Pod")
    files = {"_p.tpl": '{{- define "probe" }}\n' + probe + "{{- end }}", "r.yaml": head + use, "p.yaml": pod + use}
    chart = {"c/Chart.yaml": CHART} | {f"c/templates/{name}": text for name, text in files.items()}
    assert edited(read(chart)) == ["c/templates/_p.tpl"]
    assert edited(read({"c/crds/crd.yaml": CRD})) == []


def test_a_patch_does_not_reach_a_sibling():
    shutil.copytree(TREES / "sibling-patch", "repo")
    assert edited(read({".git/HEAD": ""})) == ["repo/ledger/d.yaml"]


HOST_NETWORK = json.dumps([{"op": "add", "path": "/spec/hostNetwork", "value": True}])


@pytest.mark.parametrize(
    ("target", "base", "reached"),
    [
        ({"name": "app"}, {}, True),
        ({"name": "app-web"}, {}, False),
        ({"name": "app-web"}, {"nameSuffix": "-web"}, True),
        ({"name": "a.*"}, {}, True),
        ({"name": "web.*"}, {}, False),
        ({"kind": "Pod|Job"}, {}, True),
        ({"labelSelector": "tier=web"}, {}, False),
        ({"labelSelector": "tier!=web"}, {}, True),
        ({"labelSelector": "tier=web"}, {"labels": [{"pairs": {"tier": "web"}}]}, True),
        ({"annotationSelector": "a=b"}, {}, False),
    ],
)
@pytest.mark.parametrize("as_component", [False, True])
def test_a_patch_holds_back_what_kustomize_patches(tmp_path, target, base, reached, as_component):
    patches = {"patches": [{"patch": HOST_NETWORK, "target": target}]}
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", **patches}
    top = {"resources": ["../base"], **({"components": ["../part"]} if as_component else patches)}
    folders = {"base": {"resources": ["a.yaml"], **base}, "part": component, "top": top}
    files = {f"{name}/kustomization.yaml": json.dumps(settings) for name, settings in folders.items()}
    inputs = read(files | {"base/a.yaml": BEFORE, ".git/HEAD": ""})
    built = run(control_plane_binaries() / "kubectl", "kustomize", "top", home=tmp_path).stdout
    assert ("hostNetwork" in built, not edited(inputs)) == (reached, reached)


@pytest.mark.parametrize(("path", "free"), [("./web", ["b/a.yaml"]), ("./", []), ("./elsewhere", [])])
def test_a_flux_patch_reaches_what_its_path_holds(path, free):
    spec = {"path": path, "patches": [{"patch": HOST_NETWORK, "target": {"kind": "Pod"}}]}
    sync = json.dumps({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "spec": spec})
    files = {"web/kustomization.yaml": "resources: [../a]", "a/kustomization.yaml": "resources: [a.yaml]"}
    assert edited(read(files | {"a/a.yaml": BEFORE, "b/a.yaml": BEFORE, "sync.yaml": sync, ".git/HEAD": ""})) == free
