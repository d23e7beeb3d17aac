"""Controllers run in this process, so that a test can fail a request, or change a pod just before one."""

import time

from tests.objects import admitted, make_pod
from tests.support import Space
from tests.support.in_process import controlling, synced_view
from tests.support.interceptor import Interceptor
from webhook.demo.process import free_port, wait_for
from webhook.kube.client.paths import path


class Rig(Space):
    """A namespace, and the client of the controllers that serve it."""

    def __init__(self, plane, stack):
        super().__init__(plane)
        self.client, self.stack = Interceptor(plane.kubeconfig), stack
        self.app = self.url("pods", "app")
        self.closed_port = free_port()

    def sync(self, config=None):
        self.view = self.stack.enter_context(synced_view(self.client, config, "default"))
        return self.view

    def start(self, controller_type, config=None):
        [controller] = self.stack.enter_context(controlling(self.sync(config), controller_type))
        wait_for("the first sweep", lambda: self.client.requests("GET", self.url("pods")))
        self.settle(0.3)
        return controller

    def settle(self, quiet=1.0):
        """Wait until the controllers have sent nothing for longer than their first pause before a retry."""

        def is_quiet():
            before = len(self.client.requests())
            time.sleep(quiet)
            return len(self.client.requests()) == before

        wait_for("the controllers to rest", is_quiet, 20)

    def settle_after(self, hook, quiet=1.0):
        wait_for(f"{hook.method} {hook.url}", lambda: hook.seen, 30)
        self.settle(quiet)

    def add_pod(self, name="app", node="worker-a", **metadata):
        return self.create(make_pod(name, command=None, spec={"nodeName": node}, **metadata))

    def add_rewritten_pod(self, name="app", kind="readinessProbe", port=None):
        """An operator's pod, as admission leaves it."""
        port = port or self.closed_port
        probe = {"exec": {"command": ["grpc_health_probe", f"-addr=:{port}"]}}
        owner = {"apiVersion": "example.com/v1", "kind": "Server", "name": "app", "uid": "1", "controller": True}
        container = {kind: probe, "ports": [{"containerPort": port}]}
        pod = admitted(make_pod(name, command=None, container=container, ownerReferences=[owner]))
        pod["spec"]["nodeName"] = "worker-a"
        return self.create(pod)

    def edit(self, name="app", **metadata):
        self.cluster.merge(self.url("pods", name), {"metadata": metadata})

    def set_status(self, name="app", **status):
        self.cluster.merge(self.url("pods", name) + "/status", {"status": status})

    def remove(self, name="app"):
        self.cluster.send("DELETE", self.url("pods", name), {"gracePeriodSeconds": 0})

    def add_node(self, labels):
        """It has the namespace's name."""
        self.plane.add_node(self.name, labels)
        self.stack.callback(self.cluster.send, "DELETE", path("nodes", name=self.name))

    def event_reasons(self):
        events = self.cluster.list(self.url("events"), {"fieldSelector": "source=podwright"})
        return sorted(event["reason"] for event in events)

    def evidence(self):
        observations = self.view.evidence.current.observations.values()
        return [seen.result for seen in observations if seen.subject.namespace == self.name]
