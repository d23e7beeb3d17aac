import shutil
import socket
import ssl
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Space, metric, podwright
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import Process, free_port, wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAMESPACE, SECRET
from webhook.server.tls.secret import ManagedSecret


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane).start()


def answers(port, ca, client=None):
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if client:
        context.load_cert_chain(client / "tls.crt", client / "tls.key")
    try:
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 5), server_hostname="127.0.0.1") as tls:
            tls.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            return tls.recv(4) == b"HTTP"
    except OSError:
        return False


def test_certs_does_not_overwrite_and_keeps_the_key_private(tmp_path):
    assert podwright("certs", cwd=tmp_path).returncode == 0
    assert (tmp_path / "certs/tls.key").stat().st_mode & 0o077 == 0
    assert "--force" in podwright("certs", cwd=tmp_path).stderr


def test_a_client_ca_keeps_strangers_out(install, tmp_path):
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key"]
    subprocess.run(
        ["openssl", "req", "-x509", *new_key, "-out", "tls.crt", "-subj", "/CN=apiserver"], cwd=tmp_path, check=True
    )
    port, status = free_port(), free_port()
    process = Process(
        [*install.serve_command(port, status), f"--client-ca={tmp_path}/tls.crt"], tmp_path / "serve.log"
    ).start()
    try:
        wait_for("serve", lambda: status_page(status, "/readyz")[0] == 200)
        ca = install.directory / "ca.crt"
        assert [answers(port, ca, client) for client in (tmp_path, None, install.directory)] == [True, False, False]
    finally:
        process.kill()


def test_a_pair_reloads_a_bad_one_does_not_and_doctor_sees_it(install, tmp_path):
    Space(install.plane)
    assert podwright("doctor", kubeconfig=install.plane.kubeconfig).returncode == 0
    podwright("certs", "--cert-dir", tmp_path)
    shutil.copy(tmp_path / "tls.crt", install.directory)
    wait_for("the mismatch", lambda: metric(install, "podwright_errors_total", stage="tls"))
    assert answers(install.port, install.directory / "ca.crt")
    shutil.copy(tmp_path / "tls.key", install.directory)
    wait_for("the new pair", lambda: answers(install.port, tmp_path / "ca.crt"))
    result = podwright("doctor", kubeconfig=install.plane.kubeconfig)
    assert result.returncode == 1 and "caBundle does not match" in result.stdout


def test_replicas_that_start_together_agree_on_one_ca(install):
    replicas = [ManagedSecret(Cluster(install.kubeconfig), INSTALL_NAMESPACE) for _ in range(6)]
    with ThreadPoolExecutor(len(replicas)) as pool:
        assert len(set(pool.map(ManagedSecret.read, replicas))) == 1
    replicas[0].read()
    stored = install.plane.cluster.get(path("secrets", INSTALL_NAMESPACE, SECRET))["data"]
    webhooks = install.plane.cluster.get(path("mutatingwebhookconfigurations", name="podwright"))["webhooks"]
    assert {webhook["clientConfig"]["caBundle"] for webhook in webhooks} == {stored["ca.crt"]}
    assert (sorted(stored), b64decode(stored["version"])) == (["ca.crt", "tls.crt", "tls.key", "version"], b"1")
