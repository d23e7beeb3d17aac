"""Installs with the meter on, real tokens for meters, and meters that report counts which a test has chosen."""

import json
import socket
import ssl
import threading
from contextlib import suppress

from scripts.render_manifests import template
from tests.support import unique
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path
from webhook.zones.meter.protocol import Login, Report, Request, dialled_key
from webhook.zones.meter.records import read_records

OWN = names.INSTALL_NAMESPACE
ONLY_NET_ADMIN = "setpriv", "--bounding-set=-all,+net_admin", "--inh-caps=-all", "--no-new-privs"


def install_meter(plane, window=12, zones=None, **meter):
    """With routing. A round takes a twelfth of the window, and at most ten seconds."""
    meter, config = {"enabled": True, "windowSeconds": window, **meter}, {"zones": {"routing": True, **(zones or {})}}
    rendered = template("--set-json", f"config={json.dumps(config)}", "--set-json", f"meter={json.dumps(meter)}")
    assert not rendered.returncode, rendered.stderr
    return LocalInstall(plane, json.dumps(config | {"meter": meter | {"port": 0}}), rendered.stdout).start()


def meter_token(cluster, node, account=names.METER, audience=names.METER_AUDIENCE, namespace=OWN):
    """As the kubelet would get it, for a new pod on that node."""
    security = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    security |= {"seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "meter", "image": "meter", "securityContext": security}
    spec = {"nodeName": node, "serviceAccountName": account, "containers": [container]}
    pod = cluster.send("POST", path("pods", namespace), body={"metadata": {"name": unique("meter")}, "spec": spec})
    bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
    request = {"spec": {"audiences": [audience], "boundObjectRef": bound}}
    return cluster.send("POST", path("serviceaccounts", namespace, account) + "/token", body=request)["status"]["token"]


def connect_to_leader(cluster):
    leader = cluster.get(path("configmaps", OWN, names.METER))["data"]
    plain = socket.create_connection((leader["host"], int(leader["port"])), timeout=30)
    return ssl.create_default_context(cadata=leader["ca.crt"]).wrap_socket(plain, server_hostname=names.METER)


class ScriptedMeter:
    """Speaks the meter's protocol. In each round it reports `self.report`."""

    def __init__(self, cluster, node):
        self.report, self.rounds, self.request = Report(), 0, None
        self._cluster, self._token, self._stopped = cluster, meter_token(cluster, node), threading.Event()

    def __enter__(self):
        self._stopped.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def next_report(self):
        return self.report

    def wait_for_rounds(self, count):
        wanted = self.rounds + count
        wait_for(f"{count} more rounds", lambda: self.rounds >= wanted)

    def _run(self):
        while not self._stopped.wait(0.1):
            with suppress(OSError, ClusterError), connect_to_leader(self._cluster) as connection:
                connection.sendall(Login(token=self._token).line())
                for line in connection.makefile("rb"):
                    if self._stopped.is_set():
                        return
                    self.request = Request.model_validate_json(line)
                    connection.sendall(self.next_report().line())
                    self.rounds += 1


def dialled(service, pods, size, connections):
    """For a Report's `service`: so much from this node to each of the pods, through the Service's address."""
    key = dialled_key(service["spec"]["clusterIP"], 6, service["spec"]["ports"][0]["port"])
    return {key: {pod["status"]["podIP"]: (size, connections) for pod in pods}}


def counts_of(space, service="app"):
    """As they are stored now, or None."""
    record = read_records(space.cluster, space.name).get(space.name)
    return record and record.services.get(service)
