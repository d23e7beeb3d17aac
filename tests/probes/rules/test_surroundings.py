"""What around a probe speaks against its rewrite."""

from dataclasses import replace

import pytest

from tests.objects import admitted, exec_probe, make_pod, make_view
from tests.support.evidence import NOW, observed, running
from webhook import names
from webhook.probes.rules.checks import checks_for
from webhook.probes.rules.evidence import NO_EVIDENCE
from webhook.probes.rules.verdict import judge_probes

VOUCHED = {names.PROBES: "migrate"}
NET_ADMIN = {"capabilities": {"add": ["NET_ADMIN"]}}
AMBIENT = {"istio.io/dataplane-mode": "ambient"}


def reason(pod, view=None):
    return judge_probes(pod, view or make_view())[0].reason


def beside(*sidecars, init=None, **metadata):
    pod = make_pod(spec={"initContainers": [init] if init else []}, **metadata)
    pod["spec"]["containers"] += [{"name": "side", "image": "side:1", **each} for each in sidecars]
    return pod


def affinity(operator, preferred=False):
    term = {"matchExpressions": [{"key": "type", "operator": operator, "values": ["virtual-kubelet"]}]}
    rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    if preferred:
        rule = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    return make_pod(spec={"affinity": {"nodeAffinity": rule}})


@pytest.mark.parametrize(
    ("pod", "want"),
    [
        (beside({}, init={"securityContext": NET_ADMIN}), "service-mesh"),
        (beside({}, init={"securityContext": {"capabilities": {"add": ["all"]}}}), "service-mesh"),
        (beside({}, init={"securityContext": {"privileged": True}}), "service-mesh"),
        (beside(init={"securityContext": NET_ADMIN, "restartPolicy": "Always"}), "service-mesh"),
        (beside(init={"securityContext": NET_ADMIN}), "migratable"),
        (beside({}, init={"securityContext": {"capabilities": {"drop": ["ALL"]}}}), "migratable"),
        (beside({}, init={"securityContext": NET_ADMIN}, annotations=VOUCHED), "migratable"),
        (beside({"name": "envoy"}, init={"name": "proxyinit"}), "service-mesh"),
        (beside({"name": "envoy"}, init={"name": "osm-init"}), "service-mesh"),
        (make_pod(annotations={"appmesh.k8s.aws/sidecarInjectorWebhook": "enabled"}), "service-mesh"),
        (make_pod(annotations={"openservicemesh.io/sidecar-injection": "no"}), "migratable"),
        (beside({"name": "istio-proxy"}), "service-mesh"),
        (beside({"name": "istio-proxy"}, annotations=VOUCHED), "mesh-injected"),
        (beside({"name": "kuma-sidecar"}, annotations=VOUCHED), "mesh-injected"),
        (beside({"name": "istio-proxy", "image": "auto"}, annotations=VOUCHED), "migratable"),
        (beside({"name": "linkerd-proxy"}, annotations=VOUCHED), "migratable"),
        (make_pod(spec={"nodeSelector": {"type": "virtual-kubelet"}}), "virtual-node"),
        (make_pod(spec={"nodeName": "virtual-node-aci-linux"}), "virtual-node"),
        (make_pod(spec={"tolerations": [{"key": "virtual-kubelet.io/provider"}]}), "virtual-node"),
        (make_pod(spec={"tolerations": [{"operator": "Exists"}]}), "migratable"),
        (affinity("In"), "virtual-node"),
        (affinity("In", preferred=True), "virtual-node"),
        (affinity("NotIn"), "migratable"),
        (make_pod(container={"readinessProbe": exec_probe(grpc={"port": 50051})}), "two-handlers"),
        (make_pod(container={"readinessProbe": exec_probe(tcpSocket={"port": 50051})}), "invalid-arguments"),
    ],
)
def test_what_the_pod_shows(pod, want):
    assert reason(pod) == want


def test_the_advice_under_istio_leads_to_migrate():
    [verdict] = judge_probes(make_pod(), make_view(labels={"istio-injection": "enabled"}))
    assert "run podwright migrate" in verdict.fix
    assert len(f"{'n' * 24}: readinessProbe kept (service-mesh): {verdict.fix}") <= 120


@pytest.mark.parametrize(
    ("argument", "want"),
    [
        ("0.0.0.0:50051", "ipv4-bind"),
        ("--host=0.0.0.0", "ipv4-bind"),
        ("[::]:50051", "migratable"),
        ("--metrics=0.0.0.0:9090", "migratable"),
        ("--allow=10.0.0.0:50051", "migratable"),
    ],
)
def test_an_ipv4_bind_matters_only_in_an_ipv6_cluster_and_without_proof(argument, want):
    server = {"args": [argument]}
    pod, proof = make_pod(container=server), observed((server, "proved"))
    in_ipv6 = [reason(pod, replace(make_view(evidence=each), ipv6_primary=True)) for each in (NO_EVIDENCE, proof)]
    assert [*in_ipv6, reason(pod)] == [want, "migratable", "migratable"]


@pytest.mark.parametrize(
    ("namespace", "metadata", "dialled"),
    [
        (AMBIENT, {}, False),
        ({}, {"labels": AMBIENT}, False),
        ({}, {"annotations": {"ambient.istio.io/redirection": "enabled"}}, False),
        (AMBIENT, {"labels": {"istio.io/dataplane-mode": "none"}}, True),
    ],
)
def test_ambient_pods_are_rewritten_but_not_dialled(namespace, metadata, dialled):
    view = make_view(labels=namespace)
    assert bool(checks_for(running(make_pod(**metadata)), view, NOW)) is dialled
    assert [check.passed for check in checks_for(running(admitted(make_pod(**metadata), view)), view, NOW)] == [True]


@pytest.mark.parametrize("ipv6", [False, True])
def test_the_fix_for_an_unreachable_server_names_ipv4_only_in_an_ipv6_cluster(ipv6):
    view = replace(make_view(evidence=observed(({}, "unreachable"))), ipv6_primary=ipv6)
    [verdict] = judge_probes(make_pod(), view)
    assert verdict.reason == "unreachable" and ("0.0.0.0" in verdict.fix) == ipv6
