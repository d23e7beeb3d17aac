"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler on free loopback ports."""

import json
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from webhook.core.certificates import issue
from webhook.demo.process import Process, free_port, wait_for
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import Object, Strings

UNTHROTTLED = ("--kube-api-qps=500", "--kube-api-burst=1000")


class ControlPlane:
    """The controllers keep Kubernetes' default request rates unless `unthrottled`, since faster ones hide faults."""

    def __init__(
        self,
        binaries: Path,
        api_server_flags: Sequence[str] = (),
        other_hosts: Sequence[str] = (),
        *,
        unthrottled: bool = False,
    ) -> None:
        self.binaries, self._api_server_flags, self._other_hosts = binaries, api_server_flags, other_hosts
        self._rate_flags = UNTHROTTLED if unthrottled else ()
        self.processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.mkdtemp(prefix="podwright-"))
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes.values()):
            process.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def run(self, name: str, command: Sequence[str | Path]) -> Process:
        self.processes[name] = Process(command, self.directory / f"{name}.log").start()
        return self.processes[name]

    def run_program(self, name: str, *flags: str) -> None:
        self.run(name, [self.binaries / name, *flags])

    def _start(self) -> None:
        here, token = self.directory, secrets.token_hex(16)
        for name, content in issue(["127.0.0.1", *self._other_hosts], datetime.now(UTC))._asdict().items():
            (here / f"{name}.pem").write_bytes(content)
        (here / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.port, etcd, peer = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self.kubeconfig = self.write_kubeconfig("admin", token)
        self.cluster = Cluster(self.kubeconfig)
        self.run_program(
            "etcd",
            f"--data-dir={here}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
            "--experimental-watch-progress-notify-interval=1s",
        )
        self.run_program(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={here}/certificate.pem",
            f"--tls-private-key-file={here}/key.pem",
            f"--token-auth-file={here}/tokens.csv",
            f"--service-account-key-file={here}/certificate.pem",
            f"--service-account-signing-key-file={here}/key.pem",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            *self._api_server_flags,
        )
        self.wait_until_serving()
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0", *self._rate_flags)
        # The nodes have no kubelet, which the node lifecycle controller would punish.
        controllers = "--controllers=*,-nodelifecycle,-ttl"
        self.run_program("kube-controller-manager", *common, controllers, f"--root-ca-file={here}/ca.pem")
        self.run_program("kube-scheduler", *common)
        self._wait_for_url(path("serviceaccounts", "default", "default"))

    def wait_until_serving(self) -> None:
        self._wait_for_url("/readyz")

    def _wait_for_url(self, url: str) -> None:
        def answers() -> bool:
            for process in self.processes.values():
                process.check_alive()
            try:
                return bool(self.cluster.open("GET", url, accept="*/*", timeout=5).data)
            except ClusterError:
                return False

        wait_for(url, answers)

    def write_kubeconfig(self, user: str, token: str) -> Path:
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": f"{self.directory}/ca.pem"}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
        }
        file = self.directory / f"{user}.kubeconfig"
        file.write_text(json.dumps(settings))
        return file

    def kubeconfig_for(self, namespace: str, account: str) -> Path:
        token = self.kubectl("create", "token", account, "-n", namespace, "--duration=720h").stdout.strip()
        return self.write_kubeconfig(f"{namespace}-{account}", token)

    def kubectl(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        own = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/kubectl")
        command = [self.binaries / "kubectl", *own, *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=180, check=False)
        if check and result.returncode:
            raise UserError(f"kubectl {arguments[0]} failed: {result.stderr.strip()}")
        return result

    def add_node(self, name: str, labels: Strings, taints: Sequence[Object] = ()) -> None:
        room = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "5000"}
        node = {
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels},
            },
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        }
        self.cluster.send("POST", path("nodes"), body=node)
        self.cluster.merge(path("nodes", name=name), {"spec": {"taints": list(taints)}})  # drops not-ready

    def add_namespace(self, name: str, labels: Strings) -> None:
        self.cluster.send("POST", path("namespaces"), body={"metadata": {"name": name, "labels": dict(labels)}})
        self._wait_for_url(path("serviceaccounts", name, "default"))

    def mark_running(self, pod: Object, ip: str, *, ready: bool = True) -> None:
        """Write the status that a kubelet would, since these nodes have none."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        running = {"ready": ready, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": now}}}
        status = {
            "phase": "Running",
            "podIP": ip,
            "podIPs": [{"ip": ip}],
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], **running} for each in pod["spec"]["containers"]
            ],
        }
        self.cluster.merge(pod_path(pod) + "/status", {"status": status})
