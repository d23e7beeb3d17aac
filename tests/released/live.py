"""The part of the surface that takes a cluster. Like `surface`, this runs on a release too."""

import http.client
import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import yaml
from grpc_health.v1 import health, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from scripts.render_manifests import template
from webhook.config import Config
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path

from .surface import fields, reports, run

NAMESPACE = "released"
PODS = path("pods", NAMESPACE)
ZONED = "released-zones"  # a namespace apart, so that the reports on the first stay the same
HAS_ZONES = "zones" in Config.model_fields  # per-zone Services and deletion costs came with the second release
COST = "controller.kubernetes.io/pod-deletion-cost"


def start(plane):
    config = json.dumps({"probes": {"mode": "declared"}} | ({"zones": {"services": True}} if HAS_ZONES else {}))
    install = LocalInstall(plane, config, template("--set-json", f"config={config}").stdout)
    if hasattr(install, "start"):  # in 0.1.0 it starts by itself
        install.start()
    populate(install)
    if HAS_ZONES:
        populate_zones(plane)
    return install


def probed_pod(name, port, *flags, node="worker-a"):
    probe = {"exec": {"command": ["grpc_health_probe", f"-addr=:{port}", *flags]}}
    container = {"name": "app", "image": f"{name}:1", "ports": [{"containerPort": port}], "readinessProbe": probe}
    container |= {"command": ["serve"], "args": ["--quiet"]}  # these go into the evidence's digest
    return {"metadata": {"name": name, "labels": {"app": name}}, "spec": {"containers": [container], "nodeName": node}}


def populate(install):
    """A pod that is older than the opt-in and gets its probe proved, one that is rewritten, and a Service."""
    plane, cluster = install.plane, install.plane.cluster
    server = grpc.server(ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        plane.add_namespace(NAMESPACE, {})
        plane.mark_running(cluster.send("POST", PODS, body=probed_pod("old", port)), "127.0.0.1")
        cluster.merge(path("namespaces", name=NAMESPACE), {"metadata": {"labels": {"podwright.dev/enabled": "true"}}})
        wait_for("proof", lambda: NAMESPACE in json.dumps(evidence(install)))
    finally:
        server.stop(0)
    wait_for("labels", lambda: "annotations" in cluster.get(f"{PODS}/old")["metadata"])

    owner = cluster.send("POST", path("configmaps", NAMESPACE), body={"metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    new = probed_pod("new", port, "-service=orders", "-rpc-timeout=5s")
    new["metadata"]["ownerReferences"] = [reference | {"controller": True}]  # the records keep its UID
    cluster.send("POST", PODS, body=new)
    backend = probed_pod("backend", port)
    del backend["spec"]["containers"][0]["readinessProbe"]  # so that nothing dials it
    plane.mark_running(cluster.send("POST", PODS, body=backend), "192.0.2.1")
    cluster.send("POST", PODS, {"dryRun": "All"}, probed_pod("lost", port, node="no-such-node"))  # for a look-up
    spec = {"selector": {"app": "backend"}, "ports": [{"port": port}]}
    cluster.send("POST", path("services", NAMESPACE), body={"metadata": {"name": "new"}, "spec": spec})
    wait_for("the endpoint", lambda: any(each["endpoints"] for each in cluster.list(path("endpointslices", NAMESPACE))))


def populate_zones(plane):
    """Two pods in one zone that ask for a balanced scale-down, and a Service over them that asks to be split."""
    cluster, labels = plane.cluster, {"app": "orders"}
    plane.add_namespace(ZONED, {"podwright.dev/enabled": "true"})
    pod = {
        "metadata": {"labels": labels, "annotations": {"podwright.dev/scale-down": "balanced"}},
        "spec": {"containers": [{"name": "app", "image": "orders:1"}], "nodeName": "worker-a"},
    }
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}
    cluster.send("POST", path("replicasets", ZONED), body={"metadata": {"name": "orders"}, "spec": spec})
    wait_for("a deletion cost", lambda: costly_pod(cluster))
    plane.mark_running(costly_pod(cluster), "192.0.2.2")
    metadata = {"name": "orders", "annotations": {"podwright.dev/per-zone": "strict"}}
    spec = {"selector": labels, "ports": [{"port": 80}]}
    cluster.send("POST", path("services", ZONED), body={"metadata": metadata, "spec": spec})
    wait_for("a per-zone Service", lambda: managed_service(cluster))


def costly_pod(cluster):
    return next((pod for pod in cluster.list(path("pods", ZONED)) if COST in pod["metadata"]["annotations"]), None)


def managed_service(cluster):
    return cluster.find(path("services", ZONED, "orders-eu-west-1a"))


def evidence(install):
    return install.plane.cluster.find(path("configmaps", "podwright-system", "podwright-evidence"))


def routes(install):
    lines = {
        f"GET {route}: {status_page(install.metrics_port, route)[0]}" for route in ("/healthz", "/readyz", "/metrics")
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1"}}
    review["request"] |= {"operation": "CREATE", "resource": {"resource": "secrets"}}
    context = ssl.create_default_context(cafile=install.directory / "ca.crt")
    with closing(http.client.HTTPSConnection("127.0.0.1", install.port, context=context, timeout=20)) as connection:
        connection.request("POST", "/mutate", json.dumps(review))
        return lines | {f"POST /mutate: {connection.getresponse().status}"}


def metrics(install):
    lines = set()
    for family in text_string_to_metric_families(status_page(install.metrics_port, "/metrics")[1]):
        if family.name.startswith("podwright_") and not family.name.endswith("_created"):
            for sample in family.samples:
                lines |= {f"{sample.name}: {family.type}", *(f"{sample.name}{{{label}}}" for label in sample.labels)}
    return lines


def written_names(install):
    pod = install.plane.cluster.get(f"{PODS}/new")
    emitted = run(f"zones new -n {NAMESPACE} --emit-services", install.plane.kubeconfig).stdout
    lines = {f"env {json.dumps(entry, sort_keys=True)}" for entry in pod["spec"]["containers"][0]["env"]}
    objects = {"pod": pod, "per-zone Service": next(yaml.safe_load_all(emitted))}
    if HAS_ZONES:
        cluster = install.plane.cluster
        objects |= {"managed Service": managed_service(cluster), "balanced pod": costly_pod(cluster)}
    for kind, obj in objects.items():
        lines |= {f"{kind} label {key}={value}" for key, value in obj["metadata"].get("labels", {}).items()}
        lines |= {f"{kind} annotation {key}" for key in obj["metadata"].get("annotations", {})}
    return lines


def reports_on_a_cluster(install):
    # Whether a container started before its facts came is a matter of whole seconds.
    return {line for line in reports(f"-n {NAMESPACE}", install.plane.kubeconfig) if "started-early" not in line}


def zones(install):
    return fields(json.loads(run(f"zones new -n {NAMESPACE} -o json", install.plane.kubeconfig).stdout), "zones")


KINDS = (routes, metrics, written_names, reports_on_a_cluster, zones)
