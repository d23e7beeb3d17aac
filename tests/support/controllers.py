"""Controllers run in this process, so that a test can fail a request, or change a pod just before one."""

from unittest.mock import patch
from uuid import uuid4

from tests.objects import admitted, make_pod
from tests.support import Space
from tests.support.in_process import controlling, has_work, synced_view
from tests.support.interceptor import Interceptor
from webhook.core.feed import PodFeed
from webhook.demo.process import free_port, wait_for
from webhook.kube.client.paths import path, pod_path
from webhook.kube.queue import WorkQueue


class Rig(Space):
    """A namespace, and the client of the controllers that serve it."""

    def __init__(self, plane, stack):
        super().__init__(plane)
        self.client, self.stack = Interceptor(plane.kubeconfig), stack
        self.app = self.url("pods", "app")
        self.closed_port = free_port()
        self.queues, self._fed, self._markers = [], set(), None
        self._spy(WorkQueue, "__init__", lambda queue, *_: self.queues.append(queue))
        self._spy(PodFeed, "_event", lambda _feed, _kind, pod: self._fed.add(pod["metadata"]["uid"]))

    def _spy(self, cls, method, after):
        original = getattr(cls, method)

        def spied(*arguments):
            original(*arguments)
            after(*arguments)

        self.stack.enter_context(patch.object(cls, method, spied))

    def sync(self, config=None):
        self.view = self.stack.enter_context(synced_view(self.client, config, "default"))
        return self.view

    def start(self, controller_type, config=None):
        [controller] = self.stack.enter_context(controlling(self.sync(config), controller_type))
        wait_for("the first sweep", lambda: self.client.requests("GET", self.url("pods")))
        wait_for("the feed's watch", self.feed_watches)
        self.catch_up()
        return controller

    def feed_watches(self):
        return [each for each in self.client.requests("WATCH", ".*/pods") if "phase" in each.query["fieldSelector"]]

    def catch_up(self):
        """Wait until the controllers have been offered every change so far. A watch keeps the order of events."""
        self._markers = self._markers or Space(self.plane, {})
        marker = self._markers.create(make_pod(f"marker-{uuid4()}", command=None, spec={"schedulerName": "nobody"}))
        wait_for("the marker pod", lambda: marker["metadata"]["uid"] in self._fed, 20)
        self.cluster.send("DELETE", pod_path(marker))

    def settle(self, horizon=1.5):
        """Wait until all changes were offered, and no job runs or is due within `horizon`, as a retry would be."""

        def is_at_rest():
            if has_work(self.queues, horizon):
                return False
            writes = len(self.client.writes())
            self.catch_up()
            return not has_work(self.queues, horizon) and len(self.client.writes()) == writes

        wait_for("the controllers to rest", is_at_rest, 30)

    def settle_after(self, hook):
        wait_for(f"{hook.method} {hook.url}", lambda: hook.seen, 30)
        self.settle()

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
