"""The part of the surface that takes a cluster. Names are spelt out, so that renaming one in the source fails here."""

import http.client
import json
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product

import grpc
import yaml
from grpc_health.v1 import health, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.released.helm_install import HelmInstall
from tests.released.surface import chart_schema, fields, findings, reports, run
from webhook.demo.install import status_page
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path

NAMESPACE = "released"
PODS = path("pods", NAMESPACE)
ZONED = "released-zones"  # a namespace apart, so that the reports on the first stay the same
ROUTED, STEERED, TROUBLED = "released-routing", "released-steering", "released-trouble"
EVIDENCE = path("configmaps", "podwright-system", "podwright-evidence")
COST = "controller.kubernetes.io/pod-deletion-cost"
ON_WORKER_A = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["worker-a"]}]}
OWN_AFFINITY = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ON_WORKER_A]}}


def start(plane, checkout):
    """Installs the checkout's chart with each zone feature that it has, and gives its `serve` something of each."""
    known = chart_schema(checkout)["properties"]["config"]["properties"].get("zones", {}).get("properties", {})
    features = [each for each in ("services", "routing") if each in known]
    install = HelmInstall(plane, 4)
    values = "config.probes.mode=declared", *(f"config.zones.{each}=true" for each in features)
    install.helm("install", checkout, "--create-namespace", f"--set={','.join(values)}")
    install.serve(checkout)
    populate(install)
    if "services" in features:
        populate_zones(plane)
    if "routing" in features:  # node affinity came in the same release
        populate_routing(plane)
        populate_steering(plane)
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


def populate_routing(plane):
    """A guarded Service with a server and a client in each zone."""
    cluster = plane.cluster
    plane.add_namespace(ROUTED, {"podwright.dev/enabled": "true", "podwright.dev/zone-routing": "guarded"})
    for at, (app, zone) in enumerate(product(("orders", "web"), "abc")):
        spec = {"containers": [{"name": "app", "image": f"{app}:1"}], "nodeName": f"worker-{zone}"}
        pod = {"metadata": {"name": f"{app}-{zone}", "labels": {"app": app}}, "spec": spec}
        plane.mark_running(cluster.send("POST", path("pods", ROUTED), body=pod), f"192.0.2.{10 + at}")
    settings = {"clients": "app=web", "clients-namespace": ROUTED, "max-load": "2"}
    metadata = {"name": "orders", "annotations": {f"podwright.dev/{key}": value for key, value in settings.items()}}
    spec = {"selector": {"app": "orders"}, "ports": [{"port": 80}]}
    cluster.send("POST", path("services", ROUTED), body={"metadata": metadata, "spec": spec})
    wait_for("hints", lambda: routed_slice(cluster))


def populate_steering(plane):
    """A bare pod whose file has a node affinity and an empty env, where topology is required."""
    plane.add_namespace(STEERED, {"podwright.dev/enabled": "true", "podwright.dev/topology": "require"})
    apply_steered_pod(plane)
    wait_for("labels", lambda: "podwright.dev/labelled" in steered_pod(plane.cluster)["metadata"]["labels"])


def apply_steered_pod(plane):
    spec = {"containers": [{"name": "app", "image": "app:1", "env": []}], "affinity": {"nodeAffinity": OWN_AFFINITY}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "steered"}, "spec": spec}
    plane.kubectl("-n", STEERED, "apply", "-f", "-", stdin=json.dumps(pod))


def steered_pod(cluster):
    return cluster.get(path("pods", STEERED, "steered"))


def routed_slice(cluster):
    for each in cluster.list(path("endpointslices", ROUTED)):
        if [bool(endpoint.get("hints")) for endpoint in each["endpoints"] or ()] == [True] * 3:
            return each
    return None


def costly_pod(cluster):
    return next((pod for pod in cluster.list(path("pods", ZONED)) if COST in pod["metadata"]["annotations"]), None)


def managed_service(cluster):
    return cluster.find(path("services", ZONED, "orders-eu-west-1a"))


def zone_objects(cluster):
    """Those that the release has."""
    objects = {}
    if child := managed_service(cluster):
        parent = cluster.get(path("services", ZONED, "orders"))
        objects |= {"balanced pod": costly_pod(cluster), "parent Service": parent, "managed Service": child}
    if routed := routed_slice(cluster):
        objects |= {"routed slice": routed, "steered pod": steered_pod(cluster)}
    return objects


def evidence(install):
    return install.plane.cluster.find(EVIDENCE)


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
    objects |= zone_objects(install.plane.cluster)
    for kind, obj in objects.items():
        lines |= {f"{kind} label {key}={value}" for key, value in obj["metadata"].get("labels", {}).items()}
        lines |= {f"{kind} annotation {key}" for key in obj["metadata"].get("annotations", {})}
    return lines


def reports_on_a_cluster(install):
    # Whether a container started before its facts came is a matter of whole seconds.
    return {line for line in reports(f"-n {NAMESPACE}", install.plane.kubeconfig) if "started-early" not in line}


def findings_in_trouble(install):
    """Of a pod with no room for annotations, of damaged evidence, and of a user who may read little but pods."""
    plane, cluster = install.plane, install.plane.cluster
    plane.add_namespace(TROUBLED, {"podwright.dev/enabled": "true"})
    plane.kubectl("-n", TROUBLED, "create", "role", "pods", "--verb=get,list", "--resource=pods,namespaces")
    plane.kubectl("-n", TROUBLED, "create", "rolebinding", "pods", "--role=pods", "--user=reader")
    full = probed_pod("full", 1)
    full["metadata"]["annotations"] = {"filler": "x" * (256 * 1024 - 20)}
    cluster.send("POST", path("pods", TROUBLED), body=full)
    install.process.child.send_signal(signal.SIGSTOP)  # or it would mend the evidence
    intact = evidence(install)["data"]
    try:
        cluster.merge(EVIDENCE, {"data": {"evidence.json": "["}})
        runs = [run(f"audit -n {TROUBLED} -o json", plane.kubeconfig)]
    finally:
        cluster.merge(EVIDENCE, {"data": intact})
        install.process.child.send_signal(signal.SIGCONT)
    for flags in "", "--config labels-off.yaml":  # the first release lacks that key, and prints no report
        runs.append(run(f"audit -n {TROUBLED} -o json --as reader {flags}", plane.kubeconfig))
    return {line for each in runs if each.stdout for line in findings(each.stdout)}


def zones(install):
    return fields(json.loads(run(f"zones new -n {NAMESPACE} -o json", install.plane.kubeconfig).stdout), "zones")


KINDS = (routes, metrics, written_names, reports_on_a_cluster, findings_in_trouble, zones)
