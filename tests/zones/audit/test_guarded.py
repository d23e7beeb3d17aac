"""The rule zone-routing, on a cluster where podwright routes."""

import pytest

from tests.objects import make_workload
from tests.support import Space, relabel_node
from tests.support.interceptor import Interceptor
from tests.support.routing import GUARDED, add_pods, add_service, install_routing, records
from tests.support.services import endpoints, set_ready
from webhook import names
from webhook.audit.from_cluster import audit_cluster
from webhook.config import Config
from webhook.core.install.find import Install, find_install
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import MANAGED_BY, SERVICE_NAME
from webhook.zones.rules.settings import TOPOLOGY_MODE

NAMED = {names.CLIENTS: "app=web"}


@pytest.fixture(scope="module")
def install(plane):
    return install_routing(plane, zones={"routing": True, "maxSlices": 20}, reports={"publishEveryMinutes": 60})


@pytest.fixture
def space(install):
    """It has not opted in to anything else."""
    space = Space(install.plane, GUARDED)
    yield space
    space.label({names.ZONE_ROUTING: None})


def findings(space, cluster=None, install=None, rule="zone-routing"):
    cluster = cluster or space.cluster
    report = audit_cluster(cluster, install or find_install(cluster), space.name)
    return [each for each in report.findings if each.assessment.rule.id == rule]


def reasons(space, *arguments, **options):
    found = findings(space, *arguments, **options)
    return {f"{each.owner.name} {each.assessment.result} {each.assessment.code}" for each in found}


def wait_for_reasons(space, wanted):
    try:
        wait_for("the findings", lambda: reasons(space) == wanted, 20)
    finally:
        assert reasons(space) == wanted


def add_ingress(space, service):
    spec = {"defaultBackend": {"service": {"name": service, "port": {"number": 80}}}}
    space.apply({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": service}, "spec": spec})


def test_each_service_is_told_what_it_gets(space):
    add_pods(space, (1, 4, 4))
    add_pods(space, (2, 2, 2), "even")
    add_pods(space, (1, 1, 1), "web")
    set_ready(space, "even-a0", False)  # a restart raises no warning
    add_service(space, annotations=NAMED)
    add_service(space, "unknown")
    add_service(space, "even", annotations=NAMED, selector={"app": "even"})
    add_service(space, "nobody", annotations={names.CLIENTS: "app=nobody"})
    add_service(space, "unreadable", annotations={names.CLIENTS: "a in ("})
    add_service(space, "greedy", annotations={names.MAX_LOAD: "lots"})
    add_service(space, "strict", annotations={names.MAX_LOAD: "1"})
    add_service(space, "headless", clusterIP="None")
    add_service(space, "local", labels=GUARDED, internalTrafficPolicy="Local")
    add_service(space, "misspelt", labels={names.ZONE_ROUTING: "true"})
    add_service(space, "foreign")
    metadata = {"name": "imported", "labels": {SERVICE_NAME: "foreign", MANAGED_BY: "example.com"}}
    space.cluster.send("POST", space.url("endpointslices"), body={"metadata": metadata, "addressType": "IPv4"})
    wanted = {
        "unknown pass guarded",
        "even pass guarded",
        "nobody warn no-clients",
        "nobody pass guarded",
        "unreadable warn unreadable-clients",
        "unreadable pass guarded",
        "greedy warn bad-max-load",
        "greedy pass guarded",
        "strict skip no-gain",
        "headless skip left-alone",
        "local warn left-alone",
        "misspelt warn misspelt",
        "foreign skip left-alone",
    }
    wait_for_reasons(space, wanted | {"app warn always-borrows"})
    found = {each.owner.name: each for each in findings(space)}
    assert str(found["app"].assessment.next_step).endswith("run 2 more in eu-west-1a") and found["app"].opted_in
    add_pods(space, [2], first=1)
    wait_for_reasons(space, wanted | {"app pass guarded"})
    space.label({names.ENABLED: "false"})
    assert reasons(space) == {f"{space.name} warn out-of-scope", "local warn out-of-scope", "misspelt warn misspelt"}


def test_the_beta_zone_label_is_no_zone(space):
    space.plane.add_node("worker-d", {"failure-domain.beta.kubernetes.io/zone": "eu-west-1d"})
    add_pods(space, (2, 2, 2, 2))
    add_service(space)
    wait_for_reasons(space, {"app warn no-zone"})
    relabel_node(space.plane, "worker-d", {names.ZONE: "eu-west-1d"})
    wait_for_reasons(space, {"app pass guarded"})


def test_a_service_over_max_slices_is_named(space):
    add_pods(space, (2, 2, 2))
    for at in range(21):
        add_service(space, f"app-{at}")

    def left_out():
        return [each for each in reasons(space) if each.endswith("warn over-max-slices")]

    wait_for("one to be left out", lambda: len(left_out()) == 1)
    routed = next(each.split()[0] for each in reasons(space) if each.endswith("guarded"))
    space.kubectl("label", "service", routed, f"{names.ZONE_ROUTING}=none")
    wait_for("its turn", lambda: not left_out())


def test_hints_that_are_not_read_promise_nothing(space):
    add_pods(space, (2, 2, 2))
    add_service(space)
    add_service(space, "front", labels=GUARDED)
    add_service(space, "auto", annotations={TOPOLOGY_MODE: "Auto"})
    add_ingress(space, "front")
    add_ingress(space, "auto")
    wait_for_reasons(space, {"app pass guarded", "front warn hints-unread", "auto skip left-alone"})
    assert "keep topology-mode: Auto" in next(
        str(e.assessment.next_step) for e in findings(space) if e.owner.name == "auto"
    )
    space.label({"istio-injection": "enabled"})
    assert "app warn hints-unread" in reasons(space)


def test_podwrights_own_rights_raise_no_alarm(install, space):
    own, config = Cluster(install.kubeconfig), Install(Config.model_validate({"zones": {"routing": True}}))
    add_pods(space, (2, 2, 2))
    add_pods(space, (1, 1, 1), "web")
    add_service(space, annotations=NAMED, trafficDistribution="PreferClose")
    wait_for_reasons(space, {"app pass guarded"})
    assert reasons(space, own, config) == {"app pass guarded"}
    assert findings(space, own, config, "unreadable") == []
    node = path("nodes", name="worker-a")
    space.cluster.merge(node, {"metadata": {"annotations": {"network.cilium.io/ipv4-cilium-host": "10.0.0.1"}}})
    try:
        assert reasons(space) == {"app warn hints-unread"}
        assert reasons(space, own, config) == {"app skip hints-unread"}
    finally:
        space.cluster.merge(node, {"metadata": {"annotations": {"network.cilium.io/ipv4-cilium-host": None}}})


def test_a_tenant_who_may_read_neither_config_nor_clients(space):
    elsewhere = Space(space.plane, {})
    add_pods(elsewhere, (1, 1, 1), "web")
    add_pods(space, (1, 4, 4))
    add_service(space, annotations=NAMED | {names.CLIENTS_NAMESPACE: elsewhere.name})
    wait_for("the leader", lambda: len(endpoints(space)) == 9 and "eu-west-1a" in str(records(space)), 30)
    space.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={space.name}:default")
    tenant = Cluster(space.plane.kubeconfig_for(space.name, "default"))
    assert reasons(space, tenant) == {"app warn always-borrows"}


def test_a_guarded_service_is_not_told_to_be_even(space):
    space.create(make_workload())
    add_service(space, trafficDistribution="PreferClose")
    assert reasons(space, rule="zone-balance") == set()
    space.label({names.ZONE_ROUTING: None})
    assert reasons(space, rule="zone-balance") == {"app warn no-spread"}


def test_without_a_guarded_service_nothing_more_is_read(space):
    add_service(space, labels={names.ZONE_ROUTING: "none"})
    client = Interceptor(space.plane.kubeconfig)
    assert findings(space, client) == []
    assert client.requests("GET", ".*/(endpointslices|ingresses|cilium-config)") == []
