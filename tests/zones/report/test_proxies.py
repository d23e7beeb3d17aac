import pytest

from tests.objects import make_pod, make_service, make_workload
from tests.support import Space
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path
from webhook.zones.proxies import NodeProxy, Proxies, Unread, backends_of_ingress, backends_of_route, is_in_istio
from webhook.zones.proxy_discovery import find_proxies
from webhook.zones.rules.settings import OLD_TOPOLOGY_MODE, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

APP = {("shop", "app")}
AUTO, OURS = {TOPOLOGY_MODE: "Auto"}, {TOPOLOGY_MODE: OUR_TOPOLOGY_MODE}
KONG = {"ingress.kubernetes.io/service-upstream": "true"}
TRAEFIK_INGRESS = {"traefik.ingress.kubernetes.io/service.nativelb": "true"}
TRAEFIK_GATEWAY = {"traefik.io/service.nativelb": "true"}
OLD, CILIUM = Proxies(30), Proxies(node_proxy=NodeProxy.CILIUM_WITH_TOPOLOGY)


def service(annotations=None, namespace="shop", **spec):
    return make_service(**spec) | {"metadata": {"name": "app", "namespace": namespace, "annotations": annotations}}


def backend(name):
    return {"service": {"name": name, "port": {"number": 80}}}


def ingress(spec, **metadata):
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": "in", **metadata},
        "spec": spec,
    }


def route(backends, parent="Gateway", **metadata):
    return {
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "HTTPRoute",
        "metadata": {"name": "in", **metadata},
        "spec": {"parentRefs": [{"kind": parent, "name": "edge"}], "rules": [{}, {"backendRefs": backends}]},
    }


@pytest.mark.parametrize(
    ("proxies", "annotations", "why"),
    [
        (Proxies(), AUTO, None),
        (OLD, {}, None),
        (CILIUM, {}, None),
        (Proxies(node_proxy=NodeProxy.CILIUM), OURS, Unread.CILIUM),
        (Proxies(node_proxy=NodeProxy.OVN), {}, Unread.OVN),
        (Proxies(node_proxy=NodeProxy.KUBE_ROUTER), {}, Unread.KUBE_ROUTER),
        (Proxies(istio_namespaces={"web"}), {}, Unread.ISTIO),
        (Proxies(istio_namespaces={"shop"}), {}, None),  # the clients pick the server
        (Proxies(ingress_backends=APP), {}, Unread.INGRESS),
        (Proxies(ingress_backends={("other", "app")}), AUTO, None),
        (Proxies(ingress_backends=APP), KONG, None),
        (Proxies(ingress_backends=APP), TRAEFIK_INGRESS, None),
        (Proxies(ingress_backends=APP), dict.fromkeys(KONG, "false"), Unread.INGRESS),
        (Proxies(ingress_backends=APP), KONG | AUTO, Unread.INGRESS),
        (Proxies(ingress_backends=APP, node_proxy=NodeProxy.OVN), KONG, Unread.OVN),
        (Proxies(ingress_backends=APP, istio_namespaces={"web"}), AUTO, Unread.INGRESS),
        (Proxies(gateway_backends=APP), {}, Unread.GATEWAY),
        (Proxies(gateway_backends=APP), KONG, None),
        (Proxies(gateway_backends=APP), TRAEFIK_GATEWAY, None),
        (Proxies(gateway_backends=APP), TRAEFIK_INGRESS, Unread.GATEWAY),
        (Proxies(backends_known=False), {}, None),
        (Proxies(backends_known=False), AUTO, Unread.BACKENDS_UNKNOWN),
        (Proxies(backends_known=False), {OLD_TOPOLOGY_MODE: "auto"}, Unread.BACKENDS_UNKNOWN),
    ],
)
def test_why_hints_are_unread(proxies, annotations, why):
    assert proxies.why_unread(service(annotations), ["jobs", "web"]) is why


@pytest.mark.parametrize(
    ("proxies", "annotations", "distribution", "follows", "needs_mode"),
    [
        (Proxies(), {}, None, True, False),
        (Proxies(31), {}, None, True, False),
        (OLD, {}, None, False, True),
        (OLD, OURS, None, True, False),
        (OLD, AUTO, None, True, True),
        (OLD, OURS | {OLD_TOPOLOGY_MODE: "disabled"}, None, False, True),
        (OLD, {}, "PreferClose", True, False),
        (CILIUM, {}, None, False, True),
        (CILIUM, OURS, None, True, False),
        (CILIUM, {}, "PreferClose", True, False),
        (CILIUM, {}, "PreferSameZone", False, True),
        (Proxies(node_proxy=NodeProxy.CILIUM), {}, None, False, True),
        (Proxies(node_proxy=NodeProxy.CILIUM), OURS, None, False, False),
        (Proxies(30, NodeProxy.OVN), AUTO, None, False, False),
    ],
)
def test_what_the_nodes_proxy_needs(proxies, annotations, distribution, follows, needs_mode):
    subject = service(annotations, trafficDistribution=distribution)
    assert (proxies.follows_hints(subject), proxies.needs_topology_mode(subject)) == (follows, needs_mode)


@pytest.mark.parametrize(
    ("labels", "meshed"),
    [
        ({}, False),
        ({"istio-injection": "enabled"}, True),
        ({"istio.io/rev": "canary"}, True),
        ({"istio.io/rev": "canary", "istio-injection": "disabled"}, False),
        ({"istio.io/dataplane-mode": "ambient", "istio-injection": "disabled"}, True),
        ({"istio.io/dataplane-mode": "none"}, False),
    ],
)
def test_namespaces_in_istio(labels, meshed):
    assert is_in_istio({"metadata": {"labels": labels}}) is meshed


def test_backends_of_an_ingress():
    paths = [{"backend": backend("app")}, {"backend": {"resource": {"kind": "Bucket", "name": "files"}}}]
    spec = {"defaultBackend": backend("lost"), "rules": [{"host": "bare"}, {"http": {"paths": paths}}]}
    assert backends_of_ingress(ingress(spec, namespace="shop")) == APP | {("shop", "lost")}
    upstream = {"nginx.ingress.kubernetes.io/service-upstream": "true"}
    assert not backends_of_ingress(ingress(spec, namespace="shop", annotations=upstream))


@pytest.mark.parametrize(
    ("reference", "parent", "backends"),
    [
        ({}, "Gateway", APP),
        ({"group": "", "kind": "Service", "namespace": "other"}, "Gateway", {("other", "app")}),
        ({"group": "multicluster.x-k8s.io", "kind": "ServiceImport"}, "Gateway", set()),
        ({"group": "serving.knative.dev", "kind": "Service"}, "Gateway", set()),
        ({}, "Service", set()),
    ],
)
def test_backends_of_a_route(reference, parent, backends):
    assert backends_of_route(route([{"name": "app", **reference}], parent, namespace="shop")) == backends


def add_crd(space, group, kind):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    space.apply(definition)
    space.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
    wait_for(group, lambda: group in [each["name"] for each in space.cluster.get("/apis")["groups"]])


def may_list(cluster, url):
    try:
        return bool(cluster.get(url))
    except ClusterError:
        return False


def test_finding_proxies_in_a_cluster(plane):
    shop, edge = Space(plane, {}), Space(plane, {"istio-injection": "enabled"})
    shop.apply(ingress({"defaultBackend": backend("unrelated")}))
    shop.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={shop.name}:default")
    tenant = Cluster(plane.kubeconfig_for(shop.name, "default"))
    wait_for("the role", lambda: may_list(tenant, shop.url("services")))
    namespaces = {each["metadata"]["name"]: each for each in plane.cluster.list(path("namespaces"))}
    nodes, app = list(plane.cluster.list(path("nodes"))), service(AUTO, shop.name)

    def as_admin(*more_nodes):
        return find_proxies(plane.cluster, shop.name, namespaces, [*nodes, *more_nodes])

    def as_tenant(namespace=shop.name):
        return find_proxies(tenant, namespace, {}, [])

    def add_daemon_set(name, *args):
        edge.apply(make_workload(name, make_pod(container={"args": args}), kind="DaemonSet"))

    for plain in as_admin(), as_tenant(), find_proxies(plane.cluster, None, namespaces, nodes):
        assert plain.ingress_backends == {(shop.name, "unrelated")}
        assert plain.why_unread(app, [shop.name]) is None and plain.follows_hints(app)
    assert as_admin().why_unread(app, [edge.name]) is Unread.ISTIO
    assert as_tenant(None).why_unread(app, [shop.name]) is Unread.BACKENDS_UNKNOWN

    add_crd(edge, "gateway.networking.k8s.io", "HTTPRoute")  # and no GRPCRoute
    edge.apply(route([{"name": "app", "namespace": shop.name}]))
    assert as_admin().why_unread(app, [shop.name]) is Unread.GATEWAY
    assert as_tenant().why_unread(app, [shop.name]) is Unread.BACKENDS_UNKNOWN

    add_crd(edge, "cilium.io", "CiliumNode")
    assert (as_admin().node_proxy, as_tenant().node_proxy) == (NodeProxy.KUBE_PROXY, NodeProxy.CILIUM)
    for node, proxy in (
        ({"metadata": {"annotations": {"k8s.ovn.org/node-subnets": ""}}}, NodeProxy.OVN),
        ({"metadata": {"annotations": {"network.cilium.io/ipv4-pod-cidr": ""}}}, NodeProxy.CILIUM),
        ({"status": {"conditions": [{"type": "NetworkUnavailable", "reason": "CiliumIsUp"}]}}, NodeProxy.CILIUM),
    ):
        assert as_admin(node).node_proxy is proxy

    add_daemon_set("kube-router", "--run-service-proxy=false")
    assert as_admin().node_proxy is NodeProxy.KUBE_PROXY
    for name, proxy in (
        ("kube-router", NodeProxy.KUBE_ROUTER),
        ("ovnkube-node", NodeProxy.OVN),
        ("anetd", NodeProxy.CILIUM),
    ):
        add_daemon_set(name, "--v=1")
        assert as_admin().node_proxy is proxy
    for value, proxy in ("false", NodeProxy.CILIUM), ("true", NodeProxy.CILIUM_WITH_TOPOLOGY):
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cilium-config"}}
        edge.apply(config | {"data": {"enable-service-topology": value}})
        assert as_admin().node_proxy is proxy
