"""Credentials that expire, or that someone must fetch."""

import base64
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.kube.client.middlemen import IdentityProvider, serving
from tests.support import podwright
from webhook.demo.process import podwright_command, wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path

EXPIRED = "e30." + base64.urlsafe_b64encode(b'{"exp": 100}').decode() + ".e30"


def runs(machine):
    return len((machine.folder / "runs").read_text())


@pytest.mark.parametrize("with_kubectl", [True, False])
def test_a_short_lived_token_is_fetched_once(machine, with_kubectl):
    expiry = f"{datetime.now(UTC) + timedelta(minutes=4):%Y-%m-%dT%H:%M:%SZ}"
    machine.write(user=machine.plugin(token=machine.token, expirationTimestamp=expiry))
    if not with_kubectl:
        machine.hide_kubectl()
    cluster = Cluster()
    for _ in range(5):
        cluster.get(path("namespaces"))
    assert runs(machine) == 1


@pytest.mark.parametrize("first", ["", "kubectl version"])  # gcloud's kubectl asks the server before each command
def test_a_login_url_is_shown_while_the_plugin_waits(machine, capfd, first):
    wrapper = machine.folder / "kubectl"
    wrapper.write_text(f'#!/bin/sh\nPATH={os.environ["PATH"]}\n{first}\nexec kubectl "$@"\n')
    wrapper.chmod(0o755)
    machine.setenv("PATH", f"{machine.folder}:{os.environ['PATH']}")
    wait = f"for _ in $(seq 300); do [ -e {machine.folder}/go ] && break; sleep 0.1; done"
    machine.write(user=machine.plugin(f"printf 'Open https://login.test/a: ' >&2; {wait}", token=machine.token))
    with subprocess.Popen([*podwright_command(), "audit", "-o", "json"], stdout=subprocess.PIPE) as command:
        wait_for("the URL", lambda: "https://login.test/a" in capfd.readouterr().err, 25)
        (machine.folder / "go").touch()
        assert command.stdout.read().startswith(b"{")
    assert command.returncode == 0


def test_a_login_may_take_longer_than_a_request(machine):
    machine.write(user=machine.plugin("sleep 1", token=machine.token))
    assert Cluster().get(path("namespaces"), timeout=0.5)["items"]


@pytest.mark.parametrize("command", ["audit", "zones", "doctor"])
def test_a_failed_plugin_has_its_say(machine, command):
    machine.write(user=machine.plugin("echo session expired >&2; exit 3"))
    result = podwright(command, kubeconfig=machine.folder / "config")
    assert result.returncode == 2 and "session expired" in result.stderr and "exit code 3" in result.stderr
    assert ".go:" not in result.stderr


def test_a_rotated_refresh_token_is_saved(machine, plane):
    token = plane.kubectl("create", "token", "default").stdout.strip()
    with serving(IdentityProvider, id_token=token) as provider:
        oidc = {"idp-issuer-url": f"http://127.0.0.1:{provider.port}", "client-id": "c", "client-secret": "s"}
        oidc |= {"id-token": EXPIRED, "refresh-token": "refresh-0"}
        machine.write(user={"auth-provider": {"name": "oidc", "config": oidc}})
        file = machine.folder / "config"

        def expire():
            file.write_text(file.read_text().replace(token, EXPIRED))

        ours = machine.podwright_says()
        expire()
        assert ours and ours == machine.kubectl_says() and provider.calls == 2

        machine.hide_kubectl()
        assert machine.podwright_says() == ours
        expire()
        assert machine.podwright_says() is None and provider.calls == 2
        assert machine.kubectl_says() == ours


def proxies_in(folder):
    found = subprocess.run(["pgrep", "-f", f"unix-socket={folder}"], capture_output=True, check=False)
    return [int(pid) for pid in found.stdout.split()]


@pytest.fixture
def short_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def test_kubectl_does_not_outlive_us(machine, short_tmp):
    machine.write(user=machine.plugin("sleep 5", token=machine.token))
    machine.setenv("TMPDIR", str(short_tmp))
    with subprocess.Popen([*podwright_command(), "audit"]) as command:
        wait_for("the plugin", (machine.folder / "runs").exists)
        (socket,) = short_tmp.glob("podwright-*/socket")
        assert proxies_in(short_tmp) and socket.parent.stat().st_mode & 0o077 == 0
        command.kill()
    wait_for("kubectl to go", lambda: not proxies_in(short_tmp), 10)


def test_kubectl_is_started_again_if_it_dies(machine, monkeypatch, short_tmp):
    machine.write(user=machine.plugin(token=machine.token))
    monkeypatch.setattr("tempfile.tempdir", str(short_tmp))
    cluster = Cluster()
    (pid,) = proxies_in(short_tmp)
    os.kill(pid, signal.SIGKILL)

    def answers():
        with suppress(ClusterError):
            return cluster.get(path("namespaces"))["items"]

    wait_for("an answer", answers, 10)
    assert proxies_in(short_tmp) not in ([], [pid])


def test_a_long_tmpdir(machine, monkeypatch):
    machine.write(user=machine.plugin(token=machine.token))
    (long := machine.folder / ("x" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    assert machine.podwright_says()["username"] == "admin"


def test_a_plugin_gets_the_terminal(machine):
    machine.write(user=machine.plugin("[ -t 0 ] && [ -t 2 ] || exit 3", token=machine.token))
    ours, theirs = os.openpty()
    result = subprocess.run([*podwright_command(), "audit"], stdin=theirs, stderr=theirs, check=False)
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 0


@pytest.mark.parametrize("command", ["audit", "zones"])
def test_without_kubectl_there_is_a_warning(machine, command):
    machine.write(user=machine.plugin("echo session expired >&2; exit 3"))
    machine.hide_kubectl()
    result = podwright(command, kubeconfig=machine.folder / "config")
    assert result.returncode == 2 and "without kubectl" in result.stderr and "session expired" in result.stderr
