"""What `remove-binary` prints as the next step works when it is pasted into a shell."""

import re
import sys

from tests.support import podwright
from tests.support.removal import BUILDS_APP, CLEAN, DOCKERFILE, EXEC, NATIVE, pod
from tests.support.repository import run, write

AWKWARD = "it's $a [b]"


def said(folder, *arguments):
    return podwright("remove-binary", "--write", *arguments, cwd=folder).stderr


def paste(folder, command):
    script = f'podwright() {{ "$0" -m webhook "$@"; }}; {command}'
    return run("sh", "-c", script, sys.executable, home=folder, cwd=folder, check=False)


def follow(folder, path, start):
    command = re.search(f"`({start}[^`]*)`", said(folder, path))[1]
    assert paste(folder, command).returncode == 0


def test_from_an_exec_probe_and_a_committed_binary_to_the_end(tmp_path):
    write(
        tmp_path / AWKWARD,
        {**BUILDS_APP, "Dockerfile": DOCKERFILE, "p.yaml": pod("app", EXEC), "grpc_health_probe": "\0\0\0"},
    )
    follow(tmp_path, AWKWARD, "podwright migrate")
    follow(tmp_path, AWKWARD, "rm")
    assert podwright("remove-binary", "--check", ".", cwd=tmp_path).returncode == 0


def test_without_evidence_it_offers_to_vouch(tmp_path):
    write(tmp_path / AWKWARD, {"Dockerfile": DOCKERFILE})
    follow(tmp_path, AWKWARD, "podwright remove-binary")
    assert (tmp_path / AWKWARD / "Dockerfile").read_text() == CLEAN


def test_in_a_monorepo_it_offers_the_pairs_that_are_free(tmp_path):
    for name, probe in ("a", NATIVE), ("b", EXEC), ("c", NATIVE):
        write(tmp_path / AWKWARD / name, {"Dockerfile": DOCKERFILE, "p.yaml": pod(name, probe)})
    follow(tmp_path, AWKWARD, "podwright remove-binary")
    assert [(tmp_path / AWKWARD / name / "Dockerfile").read_text() for name in "abc"] == [CLEAN, DOCKERFILE, CLEAN]


def test_what_is_set_aside_is_counted(tmp_path):
    write(
        tmp_path,
        {**BUILDS_APP, "Dockerfile": DOCKERFILE, "p.yaml": pod("app", NATIVE), f"{AWKWARD}.sh": "grpc_health_probe\n"},
    )
    write(tmp_path, {"old/grpc_health_probe": "\0\0\0"})
    flag = re.search(r"--ignore '.*\.sh'", said(tmp_path, "."))[0]
    result = paste(tmp_path, f"podwright remove-binary --write . --ignore old {flag}")
    assert result.returncode == 0 and "1 file, 1 mention" in result.stderr
    assert (tmp_path / "Dockerfile").read_text() == CLEAN


def test_a_comment_sets_a_probe_aside(tmp_path):
    marked = pod("a", EXEC).replace("readinessProbe:", "readinessProbe:  # podwright: ignore")
    write(tmp_path, {"a/Dockerfile": DOCKERFILE, "p.yaml": marked})
    assert "Set aside" in said(tmp_path, ".") and (tmp_path / "a/Dockerfile").read_text() == CLEAN


def test_each_line_is_reported_once_and_in_order(tmp_path):
    renaming = "resources: [a.yaml]\nimages: [{name: z, newName: corp/y}]\n"
    script = "\n" * 8 + "grpc_health_probe -addr=:1\n" * 2
    write(tmp_path, {"a.yaml": pod("z", EXEC), "kustomization.yaml": renaming, "b.sh": script})
    output = said(tmp_path, ".")
    assert re.findall(r"^  (\S+):(\d+): ", output, re.MULTILINE)[1:] == [("b.sh", "9"), ("b.sh", "10")]
    assert "(in corp/y, z)" in output and output.count("Next:") == 2


def test_no_pair_is_offered_against_a_use_that_could_be_any_images(tmp_path):
    write(tmp_path, {"Dockerfile": DOCKERFILE, "p.yaml": pod("$IMAGE", EXEC)})
    assert "--image" not in said(tmp_path, ".")


def test_only_a_probe_is_pointed_to_the_clusters_proof(tmp_path):
    write(tmp_path / "probe", {"Dockerfile": DOCKERFILE, "p.yaml": pod("a", EXEC)})
    write(tmp_path / "script", {"Dockerfile": DOCKERFILE, "run.sh": "grpc_health_probe -addr=:1\n"})
    assert [said(tmp_path, each).count("--verified") for each in ("probe", "script")] == [1, 0]
