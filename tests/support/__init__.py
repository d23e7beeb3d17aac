"""Driving real clusters and the real command."""

import json
import os
import subprocess
import uuid
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from webhook import names
from webhook.demo.install import status_page
from webhook.demo.process import podwright_command, wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import labels_of

ROOT = Path(__file__).parents[2]
ACCOUNT = f"--as=system:serviceaccount:{names.INSTALL_NAMESPACE}:podwright"
ONE_LABEL = {names.ENABLED: "true"}
WITHOUT_PROOF = {**ONE_LABEL, names.PROBES: "declared"}  # where no container runs, nothing could prove a probe


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def podwright(*arguments, stdin="", kubeconfig="/nonexistent", **options):
    """Never reads the kubeconfig of whoever runs the tests."""
    arguments, env = [*map(str, arguments)], {**os.environ, "KUBECONFIG": str(kubeconfig)}
    options |= {"input": stdin, "text": isinstance(stdin, str), "env": env, "timeout": 300}
    if os.environ.get("PODWRIGHT_TEST_FORK"):
        from tests.support import forked

        return forked.run(arguments, **options)
    return subprocess.run([*podwright_command(), *arguments], capture_output=True, **options)


def sum_samples(page, name, **labels):
    samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def metric(install, name, **labels):
    return sum_samples(status_page(install.metrics_port, "/metrics")[1], name, **labels)


def wait_until_not_called(install, dry_run):
    """Until the API server answers that request without calling the webhook."""

    def passes_by():
        before = metric(install, "podwright_reviews_total")
        dry_run()
        return metric(install, "podwright_reviews_total") == before

    wait_for("the API server to stop calling the webhook", passes_by, 30)


class Space:
    """One namespace of a real cluster."""

    def __init__(self, plane, labels=None):
        self.plane, self.cluster, self.name = plane, plane.cluster, unique("test")
        plane.add_namespace(self.name, WITHOUT_PROOF if labels is None else labels)

    def url(self, resource, name=None):
        return path(resource, self.name, name)

    def create(self, obj, **query):
        return self.cluster.send("POST", self.url(obj["kind"].lower() + "s"), query, obj)

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl("-n", self.name, *arguments, **options)

    def apply(self, obj, *flags, **options):
        return self.kubectl("apply", "-f", "-", *flags, stdin=json.dumps(obj), **options)

    def label(self, labels):
        self.cluster.merge(path("namespaces", name=self.name), {"metadata": {"labels": labels}})

    def podwright(self, command, *arguments, **options):
        return podwright(command, "-n", self.name, *arguments, **{"kubeconfig": self.plane.kubeconfig, **options})

    def as_member(self):
        """Flags for a user of this namespace alone, who does not see what other tests left in the cluster."""
        self.kubectl("create", "rolebinding", "member", "--clusterrole=cluster-admin", f"--user={self.name}")
        may = "auth", "can-i", "list", "pods", f"--as={self.name}"
        wait_for("the role to count", lambda: self.kubectl(*may, check=False).returncode == 0)
        return ["-n", self.name, "--as", self.name]

    def pod(self, name="app"):
        return self.cluster.get(self.url("pods", name))

    def pods(self, selector=None):
        pods = self.cluster.list(self.url("pods"), {"labelSelector": selector})
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def wait_for_pod(self, check, name="app", seconds=60):
        return wait_for(f"pod {name}", lambda: check(pod := self.pod(name)) and pod, seconds)

    def wait_for_pods(self, count, check=bool, selector=None, seconds=90):
        def settled():
            pods = self.pods(selector)
            return len(pods) == count and all(map(check, pods)) and pods

        return wait_for(f"{count} pods", settled, seconds)

    def as_bound(self, created):
        """The pod as the binding write left it, from the watch's history."""
        query = {"watch": "true", "resourceVersion": created["metadata"]["resourceVersion"], "timeoutSeconds": 30}
        with self.cluster.open("GET", self.url("pods"), query) as stream:
            lines = (line for chunk in stream.read_chunked() for line in chunk.splitlines())
            return next(pod for line in lines if (pod := json.loads(line)["object"])["spec"].get("nodeName"))

    def labelled(self, name="app"):
        return self.wait_for_pod(is_labelled, name)


def is_labelled(pod):
    return names.LABELLED in labels_of(pod)


def relabel_node(plane, node, labels):
    plane.cluster.merge(path("nodes", name=node), {"metadata": {"labels": labels}})
