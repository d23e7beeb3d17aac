import json
import time

from tests.objects import PLAIN, make_pod, make_service, make_workload
from tests.support import Space, is_labelled, podwright, relabel_node
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.names import ROLE, ZONE

ON_A = {"nodeName": "worker-a"}
NATIVE = {"readinessProbe": {"grpc": {"port": 50051}}}
FETCH = {
    "name": "fetch",
    "image": "curl",
    "command": ["sh", "-c", "wget -O /x/grpc_health_probe $URL && chmod +x /x/*"],
}


def audit(plane, *arguments, kubeconfig=None):
    result = podwright("audit", "-o", "json", *arguments, kubeconfig=kubeconfig or plane.kubeconfig)
    return result.returncode, json.loads(result.stdout)


def problems(plane):
    findings = audit(plane, "-A")[1]["findings"]
    return sorted((each["name"], each["rule"], each["reason"]) for each in findings if each["result"] != "pass")


def test_before_an_install_replicas_are_one_finding(plane):
    space = Space(plane, {})
    space.create(make_workload(replicas=500))
    space.create(make_workload("idle", replicas=0))
    wait_for(
        "the replicas", lambda: space.cluster.get(space.url("deployments", "app"))["status"].get("replicas") == 500
    )
    code, report = audit(plane, "-n", space.name)
    found = [
        (each["kind"], each["name"], each["reason"], each["count"], each["optedIn"]) for each in report["findings"]
    ]
    assert found == [("Deployment", "app", "migratable", 500, False), ("Deployment", "idle", "migratable", 0, False)]
    assert (code, report["summary"]["execsPerMinute"]) == (1, 3000)
    code, report = audit(plane, "-n", space.name, "-l", "app=idle", "--fail-on", "never")
    assert (code, [each["name"] for each in report["findings"]]) == (0, ["idle"])
    assert "nothing is published" in space.podwright("audit", "--publish").stderr
    space.kubectl("delete", "deployments,replicasets", "--all")
    space.cluster.send("DELETE", space.url("pods"), {"gracePeriodSeconds": 0}, timeout=120)


def test_a_forbidden_namespace_is_an_error_finding(plane):
    mine, theirs = Space(plane, {}), Space(plane, {})
    mine.create(make_pod())
    account = f"--serviceaccount={mine.name}:default"
    mine.kubectl("create", "rolebinding", "view", "--clusterrole=view", account)
    mine.kubectl("create", "clusterrole", "namespaces", "--verb=list", "--resource=namespaces")
    mine.kubectl("create", "clusterrolebinding", "namespaces", "--clusterrole=namespaces", account)
    limited = plane.kubeconfig_for(mine.name, "default")
    for arguments in ["-A"], ["-n", theirs.name]:
        code, report = audit(plane, *arguments, kubeconfig=limited)
        results = {each["namespace"]: each["result"] for each in report["findings"]}
        assert (code, results[theirs.name], results.get(mine.name)) == (
            2,
            "error",
            "fail" if "-A" in arguments else None,
        )
    assert audit(plane, "-n", mine.name, kubeconfig=limited)[0] == 1
    mine.kubectl("delete", "pod", "app", "--force")
    assert podwright("audit", "-n", "absent", kubeconfig=plane.kubeconfig).returncode == 2


def test_one_of_each_problem_and_none_once_fixed(plane):
    install, space = LocalInstall(plane).start(), Space(plane)
    for node in "zoneless", "late", "moved":
        plane.add_node(node, {names.REGION: "r"} | ({ZONE: "old"} if node == "moved" else {}))
    conflicting = make_workload("selector", make_pod(command=None), replicas=0)
    conflicting["spec"]["selector"]["matchExpressions"] = [{"key": ZONE, "operator": "DoesNotExist"}]
    for obj in (
        make_workload("migratable", replicas=0),
        make_pod("kept", command=[*PLAIN, "-gzip"], spec=ON_A),
        make_pod("rewritten", spec=ON_A),
        make_pod("reads-env", command=None, container={"args": ["$(K8S_NODE_ZONE)"]}, spec=ON_A),
        make_service("zonal", selector={ZONE: "eu-west-1a"}),
        conflicting,
        make_pod("conflict", command=None, labels={ROLE: "mine"}, spec=ON_A),
        make_pod("leftover", container=NATIVE, spec={"initContainers": [FETCH], **ON_A}),
        make_pod("differs", command=None, spec={"nodeName": "moved"}),
    ):
        space.create(obj)
    plane.mark_running(space.create(make_pod("early", command=None, spec={"nodeName": "late"})), "10.244.0.9")
    time.sleep(1.1)  # statuses count whole seconds
    relabel_node(plane, "late", {ZONE: "at-last"})
    space.wait_for_pod(lambda pod: ZONE in pod["metadata"]["labels"], "early")
    install.process.kill()
    space.create(make_pod("missing", command=None, spec=ON_A))
    relabel_node(plane, "moved", {ZONE: "new"})

    assert problems(plane) == [
        ("conflict", "pod-topology", "author-conflict"),
        ("differs", "pod-topology", "differs"),
        ("early", "late-topology", "started-early"),
        ("kept", "grpc-probe", "request-options"),
        ("leftover", "leftover-binary", "unused-download"),
        ("migratable", "grpc-probe", "migratable"),
        ("missing", "pod-topology", "missing"),
        ("reads-env", "depends-on-podwright", "env-reference"),
        ("reads-env", "unguarded-topology", "not-required"),
        ("rewritten", "depends-on-podwright", "admission-rewrite"),
        ("selector", "selector-conflict", "excludes-our-label"),
        ("zonal", "depends-on-podwright", "service-selector"),
        ("zoneless", "node-facts", "fact-missing"),
    ]

    plane.cluster.send(
        "DELETE", path("leases", names.INSTALL_NAMESPACE, "podwright")
    )  # rather than wait for it to expire
    install.process.start()
    install.wait_until_working()
    relabel_node(plane, "zoneless", {ZONE: "found"})
    plane.mark_running(space.pod("early"), "10.244.0.9")
    for name in "kept", "rewritten", "reads-env", "conflict", "leftover":
        space.cluster.send("DELETE", space.url("pods", name), {"gracePeriodSeconds": 0})
        space.create(make_pod(name, container=NATIVE, spec=ON_A))
    for name in "migratable", "selector":
        space.kubectl("delete", "deployment", name)
        space.create(make_workload(name, make_pod(container=NATIVE), replicas=0))
    space.cluster.merge(space.url("services", "zonal"), {"spec": {"selector": {ZONE: None, "app": "a"}}})
    space.wait_for_pods(8, is_labelled)
    space.wait_for_pod(lambda pod: pod["metadata"]["labels"][ZONE] == "new", "differs")
    assert problems(plane) == []
    assert audit(plane, "-A", "--fail-on", "warn")[0] == 0
