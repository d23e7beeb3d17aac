"""podwright as pods, installed with real Helm."""

import os
import signal
from pathlib import Path

from scripts.render_manifests import MANIFESTS, helm
from tests.e2e.node import SERVER_IMAGE, shell
from tests.objects import exec_probe, make_pod
from tests.support import ROOT, Space, podwright, sum_samples
from webhook.audit.doctor.dry_run import webhook_answers
from webhook.core.evidence import parse
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.kube.objects import dig, is_ready
from webhook.names import INSTALL_NAMESPACE as OWN

WEBHOOKS = path("mutatingwebhookconfigurations", name="podwright")
SECRET = path("secrets", OWN, "podwright-tls")


class Release:
    def __init__(self, plane):
        self.plane, self.cluster = plane, plane.cluster
        self._canary = Space(plane)

    def helm(self, *arguments):
        return shell(helm(), f"--kubeconfig={self.plane.kubeconfig}", "-n", OWN, *arguments)

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl("-n", OWN, *arguments, **options)

    def install(self, *settings, replicas=2):
        values = ["-f", ROOT / "examples/kafka/values.yaml", "--set=image.repository=lab.local/podwright,image.tag=1"]
        self.helm("upgrade", "--install", "podwright", MANIFESTS / "chart", "--force-conflicts", *values, *settings)
        self.settle(replicas)

    def settle(self, replicas=2):
        self.kubectl("rollout", "status", "deployment/podwright", "--timeout=170s")
        wait_for("old replicas to go", lambda: len(pods := self.pods()) == replicas and all(map(is_ready, pods)))
        wait_for("a leader", self.leader)
        wait_for("kube-proxy to catch up", self._answers)

    def _answers(self):
        try:
            return all(webhook_answers(self.cluster, self._canary.name) for _ in range(5))
        except ApiError:
            return False

    def pods(self, name="podwright"):
        return list(self.cluster.list(path("pods", OWN), {"labelSelector": f"app.kubernetes.io/name={name}"}))

    def leader(self):
        holder = dig(self.cluster.find(path("leases", OWN, "podwright")), "spec", "holderIdentity") or ""
        return next((pod for pod in self.pods() if holder.startswith(pod["metadata"]["name"])), None)

    def kill(self, pod):
        """As a power cut would: no drain, and the Lease is not released."""
        name = pod["metadata"]["name"]
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"HOSTNAME={name}\0".encode() in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
            except OSError:
                continue  # it ended as we looked
        self.kubectl("delete", "pod", name, "--force", "--grace-period=0", "--ignore-not-found")

    def kill_all(self):
        pods = self.pods()
        self.kubectl("scale", "deployment/podwright", "--replicas=0")
        for pod in pods:
            self.kill(pod)

    def revive(self):
        self.kubectl("scale", "deployment/podwright", "--replicas=2")
        self.settle()

    def metric(self, name, **labels):
        urls = [path("pods", OWN, f"{pod['metadata']['name']}:8080") + "/proxy/metrics" for pod in self.pods()]
        return sum(sum_samples(self.kubectl("get", "--raw", url).stdout, name, **labels) for url in urls)

    def doctor(self):
        return podwright("doctor", kubeconfig=self.plane.kubeconfig)

    def evidence(self, space):
        text = dig(self.cluster.find(path("configmaps", OWN, "podwright-evidence")), "data", "evidence.json")
        known = parse(text or "")[0].observations
        return sorted((server.image, known[server].result) for server in known if server.namespace == space.name)


def failures(release):
    result = release.doctor()
    lines = [line for line in result.stdout.splitlines() if line.startswith("fail")]
    assert result.returncode == bool(lines), result.stderr
    return "\n".join(lines)


def healthy(release):
    return wait_for("doctor to pass", lambda: not failures(release))


def python_pod(name, script, *arguments, **container):
    command = ["python3", "-c", script, *arguments]
    return make_pod(name, command=None, container={"image": SERVER_IMAGE, "command": command, **container})


def server_pod(*, declared=True, probes=None, annotations=None, **env):
    container = {
        "image": SERVER_IMAGE,
        "command": ["/opt/server/bin/python", "/server.py"],
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "ports": [{"containerPort": 50051}] if declared else [],
        **(probes or {"readinessProbe": exec_probe(periodSeconds=3, timeoutSeconds=3, failureThreshold=2)}),
    }
    return make_pod(
        command=None, container=container, spec={"terminationGracePeriodSeconds": 2}, annotations=annotations or {}
    )
