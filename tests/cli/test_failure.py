"""A failure is exit 2 and one line, never the 1 that means findings, nor Python's 120."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.render_manifests import helm
from tests.support.helm_charts import EXEC, make_chart, pod
from tests.support.samples import AFTER, BEFORE
from webhook.demo.process import podwright_command

BIN = Path(sys.executable).parent
PODWRIGHT = shlex.join(podwright_command())
FILTERS = [
    f"{PODWRIGHT} migrate -f -",
    f"{BIN}/podwright migrate -f -",
    f"{BIN}/kubectl-podwright migrate -f -",
    f"{BIN}/podwright-post-renderer",
]
FULL = "No space left on device"


def execute(command, stdin=BEFORE, stdout=subprocess.PIPE, cwd=None, **variables):
    env = {**os.environ, "KUBECONFIG": "/nonexistent", "PYTHONUNBUFFERED": "", **variables}
    return subprocess.run(
        command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, text=True, env=env, cwd=cwd, timeout=120
    )


def shell(script, **options):
    return execute(["sh", "-c", script], **options)


def errors(result):
    assert "Traceback" not in result.stderr and "Exception ignored" not in result.stderr
    return [line for line in result.stderr.splitlines() if line.startswith("error:")]


@pytest.mark.parametrize(
    "command",
    [*FILTERS, *(f"{PODWRIGHT} {each}" for each in ("audit -f -", "migrate --check -f -", "--help", "--version"))],
)
def test_a_full_stdout(command):
    result = shell(f"{command} >/dev/full")
    [error] = errors(result)
    assert result.returncode == 2 and FULL in error


@pytest.mark.parametrize(
    "arguments",
    [
        "audit -f - >/dev/full 2>&1",
        "--version >/dev/full 2>&1",
        "migrate --check -f - 2>/dev/full",
        "--no-such-flag 2>/dev/full",
        "audit -f absent.yaml >&- 2>&-",
    ],
)
def test_nowhere_to_say_it(arguments):
    assert shell(f"{PODWRIGHT} {arguments}").returncode == 2


def test_a_closed_stderr_is_a_failure_and_keeps_notes_out_of_the_data():
    result = shell(f"{FILTERS[0]} 2>&-", PODWRIGHT_TRACEBACK="1")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize("arguments", ["audit -f -", "--help", "--version"])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = shell(f"{PODWRIGHT} {arguments}", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (2, "")


def raising(error, **variables):
    program = f"""
import typer, webhook.files.sources.reading, webhook.cli.main
def fail(*_): raise {error}
webhook.files.sources.reading.read_inputs = fail
webhook.cli.main.main(["audit", "-f", "-"])
"""
    return execute([sys.executable, "-c", program], **variables)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("KeyError('name')", "unexpected KeyError: 'name'; for a bug report"),
        (r"ValueError('two\nlines\x1b[2J')", r"two\nlines\x1b[2J"),
        ("RecursionError()", "RecursionError"),
        ("EOFError()", "EOFError"),
        ("typer.Abort()", "Abort"),
        ("SystemExit(1)", "SystemExit(1)"),
        ("SystemExit('a library gave up')", "a library gave up"),
        ("PermissionError(13, 'Permission denied', '/a')", "/a: Permission denied"),
    ],
)
def test_an_unexpected_error(error, words):
    result = raising(error)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


def test_ctrl_c_is_130():
    result = raising("KeyboardInterrupt")
    assert (result.returncode, result.stderr) == (130, "")


def test_the_traceback_on_request():
    result = raising("KeyError('name')", PODWRIGHT_TRACEBACK="1")
    assert result.returncode == 2 and "Traceback" in result.stderr and "in fail" in result.stderr


@pytest.mark.parametrize("kibibytes", range(72_000, 84_000, 1_300))  # each limit is met by another allocation
def test_memory_really_runs_out(kibibytes):
    result = shell(f"ulimit -d {kibibytes}; exec {FILTERS[0]}", stdin="[" + "[], " * 3_000_000 + "]")
    # Where CPython has no room for a frame of the traceback, it drops the MemoryError and raises a SystemError.
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert result.stderr == "error: out of memory\n" or "error return without exception set" in result.stderr


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs a script in a copy of `before` on a tmpfs with some free pages, and copies the outcome to `after`."""
    (tmp_path / "before").mkdir()
    (tmp_path / "disk").mkdir()
    if shell("unshare -rm mount -t tmpfs tmpfs disk", cwd=tmp_path).returncode:
        pytest.skip("user namespaces are not allowed here")

    def run(script, free_pages, **options):
        page = os.sysconf("SC_PAGE_SIZE")
        prepare = "mount -t tmpfs -o size=2m tmpfs disk && cp -a before/. disk && cd disk"
        fill = f"cat /dev/zero >.ballast 2>/dev/null; truncate -s -{free_pages * page} .ballast"
        whole = f"{prepare} || exit 99; {fill}; {script}; status=$?; rm .ballast; cp -a . ../after; exit $status"
        return execute(["unshare", "-rm", "sh", "-c", whole], cwd=tmp_path, **options)

    return run


def tree(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def manifest(folder):
    (folder / "pod.yaml").write_text(BEFORE)


def dockerfile(folder):
    (folder / "pod.yaml").write_text(AFTER)
    download = "RUN wget -qO /bin/grpc_health_probe https://example.com/grpc_health_probe-linux-amd64"
    (folder / "app.Dockerfile").write_text(f"FROM alpine\n{download}\nCOPY app /\n")


def chart_of_two_files(folder):
    second = pod(EXEC).replace("{name: app}", "{name: second}") + "# padding\n" * 20_000
    make_chart(folder, files={"templates/second.yaml": second})


def certificates(folder):
    assert shell(f"{PODWRIGHT} certs", cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("prepare", "arguments", "free_pages"),
    [
        (manifest, "migrate --write .", 0),
        (dockerfile, "remove-binary --write .", 0),
        (chart_of_two_files, "migrate --write .", 1),  # room for the first file only
        (certificates, "certs --force", 1),
    ],
)
def test_writing_to_a_full_disk_loses_nothing(tmp_path, on_small_disk, prepare, arguments, free_pages):
    prepare(tmp_path / "before")
    result = on_small_disk(f"{PODWRIGHT} {arguments}", free_pages, HELM_BIN=str(helm()))
    [error] = errors(result)
    assert result.returncode == 2 and FULL in error
    assert tree(tmp_path / "after") == tree(tmp_path / "before")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_disk_that_takes_only_a_part_of_the_output(on_small_disk, unbuffered):
    stream = BEFORE + "# padding\n" * 20_000
    result = on_small_disk(f"{FILTERS[0]} >out.yaml", 1, stdin=stream, PYTHONUNBUFFERED=unbuffered)
    assert (result.returncode, errors(result)) == (2, [f"error: cannot write to stdout: {FULL}"])
