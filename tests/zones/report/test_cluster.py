"""With the real EndpointSlice controller. Only the pods' status is written by hand, as there is no kubelet."""

import json
from functools import partial

import pytest
import yaml

from tests.objects import make_pod, make_service, make_workload, zone_of
from tests.support import Space, is_labelled, podwright
from tests.support.services import ADDRESSES, endpoints, slices
from tests.support.terminal import on_terminal
from webhook.demo.install import LocalInstall
from webhook.demo.process import Process, podwright_command, wait_for
from webhook.demo.story import ZONES
from webhook.kube.client.paths import path
from webhook.names import CLIENTS, CLIENTS_NAMESPACE, ZONE


@pytest.fixture(scope="module")
def install(plane):
    plane.cluster.send("DELETE", path("nodes", name="control-plane"))  # leaves three even zones
    return LocalInstall(plane).start()


def add_pods(space, indexes):
    for index in indexes:
        pod = make_pod(
            f"p{index}", command=None, labels={"app": "app"}, spec={"nodeName": f"worker-{'abc'[index % 3]}"}
        )
        space.plane.mark_running(space.create(pod), next(ADDRESSES))


def view(space, count=None, *arguments):
    wait_for("the slices", lambda: count is None or len(endpoints(space)) == count)
    return json.loads(space.podwright("zones", "app", "-o", "json", *arguments).stdout)["services"][0]


def test_emitted_services_hold_exactly_each_zones_pods(space):
    service = make_service(type="LoadBalancer")
    service["metadata"] |= {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "a"},
    }
    space.create(service)
    space.create(make_workload(pod=make_pod(command=None), replicas=0))
    result = space.podwright("zones", "app", "--emit-services")
    assert "no ready endpoint in eu-west-1a" in result.stderr
    assert not any(word in result.stdout.lower() for word in ("helm", "nodeport", "clusterip", "loadbalancer"))
    space.kubectl("apply", "-f", "-", stdin=result.stdout)
    for replicas in 6, 11, 4:
        space.kubectl("scale", "deployment/app", f"--replicas={replicas}")
        pods = space.wait_for_pods(replicas, is_labelled)
        for pod in pods:
            space.plane.mark_running(pod, pod["status"].get("podIP") or next(ADDRESSES))
        want = {zone: {pod["metadata"]["name"] for pod in pods if zone_of(pod) == zone} for zone in ZONES}

        def held(zone):
            return {
                each["targetRef"]["name"] for each in endpoints(space, f"app-{zone}") if each["conditions"]["ready"]
            }

        wait_for("the per-zone slices", lambda want=want: {zone: held(zone) for zone in want} == want)
    assert space.podwright("zones", "app", "--emit-services").stdout == result.stdout
    space.kubectl("delete", "service", "app-eu-west-1c")
    parent = view(space)
    assert any("miss eu-west-1c" in line for line in parent["advice"])
    assert (parent["routing"], parent["crossZoneShare"]) == ("per-zone", 0)
    assert "app-eu-west-1a" not in space.podwright("zones").stdout


def test_three_even_zones(space):
    space.create(make_service())
    add_pods(space, range(3))
    found = view(space, 3)
    assert (found["crossZoneShare"], found["withTrafficDistribution"]["crossZoneShare"]) == (pytest.approx(2 / 3), 0)
    assert "1/1/1 unknown none 67% 1.0x 50% 1.5x" in " ".join(space.podwright("zones").stdout.split())
    space.cluster.merge(space.url("services", "app"), {"spec": {"trafficDistribution": "PreferClose"}})
    wait_for("hints", lambda: all("hints" in each for each in endpoints(space)))
    assert view(space)["crossZoneShare"] == 0
    space.create(make_pod("client", command=None, labels={"role": "client"}, spec={"nodeName": "worker-a"}))
    assert view(space, 3, "--clients", "role=client")["busiestEndpointShare"] == 1
    absent = space.podwright("zones", "--clients", "role=absent")
    assert absent.returncode == 2 and "matches no pod" in absent.stderr


def test_clients_are_found_in_several_namespaces(space):
    space.create(make_service())
    add_pods(space, range(6))
    homes = [Space(space.plane, {}) for _ in "ab"]
    for home, zone in zip(homes, "ab", strict=True):
        home.create(make_pod("client", command=None, labels={"calls": space.name}, spec={"nodeName": f"worker-{zone}"}))
    listed, selector = ",".join(sorted(home.name for home in homes)), f"--clients=calls={space.name}"
    found = view(space, 6, selector, "--clients-namespace", listed)
    assert "Its clients: 1 in eu-west-1a, 1 in eu-west-1b." in found["advice"]
    everywhere = podwright("zones", "-A", selector, "-o", "json", kubeconfig=space.plane.kubeconfig).stdout
    assert found in json.loads(everywhere)["services"]
    assert any(step.endswith(f"clients-namespace={listed}") for step in found["nextSteps"])


def test_a_user_who_may_not_see_the_clients_is_told_so(space):
    service = make_service()
    service["metadata"]["annotations"] = {CLIENTS: "role=client"}
    space.create(service)
    add_pods(space, range(3))
    outside = Space(space.plane, {})  # podwright gives its pods no zone label
    outside.create(make_pod("client", command=None, labels={"role": "client"}, spec={"nodeName": "worker-a"}))
    space.kubectl("annotate", "service", "app", f"{CLIENTS_NAMESPACE}={outside.name}")
    assert view(space, 3)["clients"] == "named"
    for home, resources in (space, ["services", "endpointslices"]), (outside, ["pods"]):  # but never the nodes
        home.kubectl("create", "role", "reader", "--verb=list", f"--resource={','.join(resources)}")
        home.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=tenant")
        wait_for("the rights", partial(may_list, home, resources[0]))
        found = view(space, 3, "--as=tenant")
        assert found["clients"] == "unknown" and "may not list its clients" in " ".join(found["advice"])


def may_list(space, resource):
    attributes = {"verb": "list", "resource": resource, "namespace": space.name}
    review = {"spec": {"user": "tenant", "resourceAttributes": attributes}}
    return space.cluster.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", body=review)["status"][
        "allowed"
    ]


def test_twelve_services_fit_on_a_screen(space):
    add_pods(space, range(6))
    kinds = [{}] * 6 + [{"trafficDistribution": "PreferClose"}] * 2 + [{"clusterIP": "None"}, {"type": "NodePort"}]
    for at, spec in enumerate([*kinds, {"sessionAffinity": "ClientIP"}]):
        space.create(make_service(f"service-{at}", **{"selector": {"app": "app"}} | spec))
    space.create(make_service("kube-prometheus-stack-alertmanager", selector={"app": "app"}))
    wait_for("the slices", lambda: len(endpoints(space, "kube-prometheus-stack-alertmanager")) == 6)
    lines = on_terminal("zones", "-n", space.name, kubeconfig=space.plane.kubeconfig).splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 80, "\n".join(lines)
    assert sum("2/2/2" in line and "unknown" in line for line in lines) == 12


@pytest.mark.parametrize(
    ("count", "cause"), [(2, "fewer ready endpoints"), (3, ""), (4, "takes 6"), (5, "takes 6"), (6, ""), (8, "takes 9")]
)
def test_the_explanation_of_auto_agrees_with_the_controller(space, count, cause):
    add_pods(space, range(count))
    service = make_service()
    service["metadata"]["annotations"] = {"service.kubernetes.io/topology-mode": "Auto"}
    space.create(service)
    advice = " ".join(view(space, count)["advice"])
    assert all("hints" in each for each in endpoints(space)) == (not cause)
    assert ("No hints" in advice) == bool(cause) and cause in advice
    if count == 4:
        wait_for("the controller's own reason", lambda: "overload threshold" in space.kubectl("get", "events").stdout)


def test_odd_services_get_clear_answers(install):
    space = Space(install.plane, {})
    space.create(make_service("external", type="ExternalName", externalName="db.example", selector=None))
    space.create(make_service("manual", selector=None))
    space.create(make_service("empty"))
    space.create(make_service(clusterIP="None"))
    metadata = {"name": "manual", "labels": {"kubernetes.io/service-name": "manual"}}
    space.create(
        {
            "kind": "EndpointSlice",
            "metadata": metadata,
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["10.1.1.1"]}],
        }
    )
    add_pods(space, range(1))
    wait_for("the slices", lambda: endpoints(space))
    listing = space.podwright("zones", "-o", "wide").stdout
    for answer in "ExternalName for db.example", "has no selector", "has no endpoints", "with no zone: 1", "headless":
        assert answer in listing
    manual = json.loads(space.podwright("zones", "manual", "-o", "json").stdout)["services"][0]
    assert (manual["zones"], manual["crossZoneShare"]) == ({"": {"ready": ["10.1.1.1"], "notReady": []}}, None)
    mistakes = "absent", "external --emit-services", "manual --emit-services", "--clients a=b=c"
    for arguments in (
        *mistakes,
        "--max-load 0.9",
        "--max-load nan",
        "-o html --watch",
        "--clients a=b --clients-namespace A",
    ):
        result = space.podwright("zones", *arguments.split())
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    headless = space.podwright("zones", "app", "--emit-services")
    assert {each["spec"]["clusterIP"] for each in yaml.safe_load_all(headless.stdout)} == {"None"}
    assert f"1 of 1 pods lack the label {ZONE}" in headless.stderr


def test_250_endpoints_and_a_watch_through_churn_and_a_restart(space, tmp_path):
    space.create(make_service())
    arguments = "zones", "app", "--watch", "-o", "json", "-n", space.name, "--kubeconfig", space.plane.kubeconfig
    watch = Process([*podwright_command(), *arguments], tmp_path / "watch.log").start()
    try:
        add_pods(space, range(250))
        listed = [address for zone in view(space, 250)["zones"].values() for address in zone["ready"]]
        assert len(slices(space)) >= 3 and len(listed) == len(set(listed)) == 250
        for index in range(0, 250, 2):
            space.cluster.send("DELETE", space.url("pods", f"p{index}"), {"gracePeriodSeconds": 0})
        server = space.plane.processes["kube-apiserver"]
        server.kill()
        server.start()
        space.plane.wait_until_serving()
        add_pods(space, range(250, 270))
        space.kubectl("delete", "endpointslice", slices(space)[0]["metadata"]["name"])

        def agrees():
            last = [line for line in watch.log.read_text().split("\n")[:-1] if line.startswith("{")][-1]
            return json.loads(last)["services"] == [view(space, 145)]

        wait_for("the watch to agree with a fresh listing", agrees, 120)
    finally:
        watch.kill()
