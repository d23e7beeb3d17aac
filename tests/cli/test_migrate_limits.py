"""What `migrate` leaves alone, and what must not stop it."""

import os
import subprocess

import pytest

from tests.support import podwright
from tests.support.repository import write
from tests.support.samples import AFTER, BEFORE, HEAD
from webhook.demo.process import podwright_command

UNDECLARED = BEFORE.replace("containerPort: 50051", "containerPort: 80")


def test_a_closed_pipe_does_not_stop_the_writing(tmp_path):
    kept = BEFORE.replace('51"]', '51", -tls]')
    write(tmp_path, {f"{number}.yaml": f"{kept}---\n{BEFORE}" for number in range(5)})
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([*podwright_command(), "migrate", "--write", tmp_path], stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert {file.read_text() for file in tmp_path.iterdir()} == {f"{kept}---\n{AFTER}"}


def test_a_read_only_file_and_a_named_pipe_are_errors(tmp_path):
    write(tmp_path, {"a.yaml": BEFORE, "b.yaml": BEFORE})
    (tmp_path / "a.yaml").chmod(0o444)
    os.mkfifo(tmp_path / "x.yaml")
    result = podwright("migrate", "--write", "x.yaml", ".", cwd=tmp_path)
    assert result.returncode == 2 and "needs the binary in" not in result.stderr
    assert "a.yaml: cannot write: the file is read-only" in result.stderr
    assert "x.yaml: cannot write: not a regular file" in result.stderr
    assert [(tmp_path / name).read_text() for name in ("a.yaml", "b.yaml")] == [BEFORE, AFTER]


def test_a_file_that_sops_signed_is_left():
    text = BEFORE + "sops: {mac: 'ENC[AES256_GCM,data:x]'}\n"
    result = podwright("migrate", "-f", "-", stdin=text)
    assert result.stdout == text and "SOPS MAC" in result.stderr


def test_vouching_lifts_only_the_reasons_that_are_named():
    text = UNDECLARED + "  hostNetwork: true\n"
    one = podwright("migrate", "-f", "-", "--vouch", "port-undeclared", stdin=text)
    assert one.stdout == text and "kept (host-network)" in one.stderr
    both = podwright("migrate", "-f", "-", "--vouch", "port-undeclared", "--vouch", "host-network", stdin=text)
    assert "grpc:" in both.stdout


@pytest.mark.parametrize("reason", ["transport-security", "opted-out", "unreachable", "nonsense"])
def test_only_an_unproven_reason_can_be_vouched_for(reason):
    result = podwright("migrate", "-f", "-", "--vouch", reason, stdin=BEFORE)
    assert result.returncode == 2 and "port-undeclared" in result.stderr


def test_a_use_under_a_name_that_kustomize_replaces_holds_the_real_image(tmp_path):
    user = HEAD.replace("app:1", "placeholder") + "    command: [grpc_health_probe]"
    kustomization = "resources: [a.yaml, b.yaml]\nimages: [{name: placeholder, newName: app}]"
    write(tmp_path, {"kustomization.yaml": kustomization, "a.yaml": BEFORE, "b.yaml": user, ".git/HEAD": ""})
    said = podwright("migrate", tmp_path).stderr
    assert "to migrate: 1" in said and "needs the binary in" not in said


def test_no_image_is_free_while_a_folder_is_not_searched(tmp_path):
    write(tmp_path, {"app/a.yaml": BEFORE, "scripts/check.sh": "grpc_health_probe"})
    (tmp_path / "app/scripts").symlink_to(tmp_path / "scripts")
    said = podwright("migrate", tmp_path / "app").stderr
    assert "scripts: not fully searched" in said and "needs the binary in" not in said
