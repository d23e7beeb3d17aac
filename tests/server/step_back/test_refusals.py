"""Policies that refuse podwright's changes, and trouble that only looks like it, with two replicas."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from tests.objects import first_container, make_binding, make_pod, make_workload
from tests.support import WITHOUT_PROOF, Space, unique
from tests.support.diagnosing import findings, operator_reference
from tests.support.neighbours import WHOLE_CHANGE, pod_policy, webhook
from tests.support.reviews import connect, post, review
from tests.support.two_replicas import TwoReplicas
from webhook import names
from webhook.core.rules.parts import NOTHING, Part
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import APPLY_PATCH, Cluster
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.server.step_back import rehearser

NO_GRPC = "object.spec.containers.all(c, c.image == 'exempt' || !c.?readinessProbe.?grpc.hasValue())"
NO_FIELD_ENV = (
    "object.spec.containers.all(c, c.image == 'exempt' || c.?env.orValue([]).all(e, e.name != 'K8S_NODE_ZONE'))"
)
ALERT_COUNTERS = ("podwright_refused_pods_total", "podwright_errors_total", "podwright_refused_patches_total")
WHOLE, KEPT_EXEC, NO_ENV = {("grpc", True)}, {("exec", True)}, {("grpc", False)}


@pytest.fixture(scope="module")
def install(plane):
    pair = TwoReplicas(plane).start()
    yield pair
    pair.close()


def shapes(pods):
    """The probe's handler, and whether podwright's env is there."""
    return {
        ("grpc" if "grpc" in each["readinessProbe"] else "exec", "K8S_NODE_ZONE" in str(each.get("env")))
        for each in map(first_container, pods)
    }


def scale(space, replicas, name="app"):
    space.cluster.merge(space.url("deployments", name), {"spec": {"replicas": replicas}})


def step_back_events(space):
    return list(space.cluster.list(space.url("events"), {"fieldSelector": f"reason={names.STEPPED_BACK}"}))


def report(capsys, text):
    with capsys.disabled():
        print(f"\n{text}", end="")


def wait_for_follow_ups(install):
    wait_for("the dry runs and reports", lambda: not install.total("podwright_queue_depth", queue="rehearsal"))


@contextmanager
def no_alert(install):
    wait_for_follow_ups(install)  # of an earlier test
    before = [install.total(name) for name in ALERT_COUNTERS]
    yield
    wait_for_follow_ups(install)
    assert [install.total(name) for name in ALERT_COUNTERS] == before


# Trouble that is not podwright's. Each begins as the workload is created, and is mended by the function it returns.


def webhook_is_down(space):
    name, closed = unique("down"), socket.socket()
    closed.bind(("127.0.0.1", 0))
    hook = {
        "name": "down.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{closed.getsockname()[1]}"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }
    url = path("validatingwebhookconfigurations", version="admissionregistration.k8s.io/v1")
    space.cluster.send("POST", url, body={"metadata": {"name": name}, "webhooks": [hook]})
    return lambda: (space.cluster.send("DELETE", f"{url}/{name}"), closed.close())


def pod_security_refuses(space):
    space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    return lambda: space.label({"pod-security.kubernetes.io/enforce": None})


def quota_is_full(space):
    space.kubectl("create", "quota", "pods", "--hard=pods=0")

    def lift_in_steps():
        for room in 1, 3, 100:
            space.cluster.merge(space.url("resourcequotas", "pods"), {"spec": {"hard": {"pods": room}}})
            time.sleep(1)

    return lift_in_steps


def account_is_missing(space):
    space.cluster.send("DELETE", space.url("serviceaccounts", "app"))
    return lambda: space.kubectl("create", "serviceaccount", "app")


def limit_range_refuses(space):
    space.create({"kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": [SMALL]}})
    return lambda: space.cluster.send("DELETE", space.url("limitranges", "small"))


SMALL = {"type": "Container", "max": {"cpu": "10m"}}
LARGE_POD = make_pod(container={"resources": {"limits": {"cpu": "20m"}}}, spec={"serviceAccountName": "app"})
TROUBLES = webhook_is_down, pod_security_refuses, quota_is_full, account_is_missing, limit_range_refuses


def is_refused(space, pod):
    try:
        space.create(pod, **WHOLE_CHANGE)
    except ApiError:
        return True
    return False


def test_trouble_that_is_not_ours_costs_nothing(install, capsys):
    def suffer(case):
        trouble, seconds = case
        space = Space(install.plane)
        space.kubectl("create", "serviceaccount", "app")
        mend = trouble(space)
        wait_for("the trouble", lambda: is_refused(space, LARGE_POD))
        for name in "app", "other":
            space.create(make_workload(name, LARGE_POD))
        for replicas in 2, 3, 4:  # as an autoscaler would
            time.sleep(seconds / 3)
            scale(space, replicas)
        mend()
        wait_for("the trouble to end", lambda: not is_refused(space, LARGE_POD))
        scale(space, 5)
        scale(space, 2, "other")
        pods = space.wait_for_pods(7)
        assert shapes(pods) == WHOLE and install.dry_runs_in(space), case
        return space

    cases = [(trouble, seconds) for trouble in TROUBLES for seconds in (3, 20)]
    with no_alert(install), ThreadPoolExecutor(len(cases)) as pool:
        spaces = list(pool.map(suffer, cases))
    assert not any(map(step_back_events, spaces))


def test_a_lost_call_costs_only_its_own_pod(install):
    lost, calls = {}, []

    def loses(request):
        if request["resource"]["resource"] != "pods" or request.get("subResource") or request["dryRun"]:
            return False
        calls.append(request["namespace"])
        return calls.count(request["namespace"]) == lost.get(request["namespace"])

    spaces = [Space(install.plane) for _ in range(8)]
    lost |= {space.name: nth for nth, space in enumerate(spaces, start=1)}
    install.loses = loses
    with no_alert(install):
        for replicas in 1, 4, 8, 12:
            for space in spaces:
                scale(space, replicas) if replicas > 1 else space.create(make_workload())
                space.wait_for_pods(replicas)
            time.sleep(1.5)
    install.loses = lambda _request: False
    for space in spaces:
        assert sorted(shapes([pod]) == WHOLE for pod in space.pods()) == [False] + [True] * 11


def test_a_lagging_watch_and_placed_pods_cost_nothing(install, space):
    install.lag = 5
    space.create(make_workload())
    space.create(make_workload("placed", make_pod(spec={"nodeName": "worker-a"})))
    with no_alert(install):
        for replicas in range(2, 16):
            time.sleep(0.6)
            scale(space, replicas)
            scale(space, replicas, "placed")
        assert shapes(space.wait_for_pods(30)) == WHOLE and install.dry_runs_in(space)
    install.lag = 0
    time.sleep(3)


def retry_after_follow_ups(install, space):
    """Has the Deployment try again once podwright has drawn its conclusions, and waits until that has failed too."""
    wait_for_follow_ups(install)
    scale(space, 2)

    def has_failed():
        [replica_set] = space.cluster.list(space.url("replicasets"))
        is_seen = replica_set["status"].get("observedGeneration") == replica_set["metadata"]["generation"]
        return replica_set["spec"]["replicas"] == 2 and is_seen and replica_set["status"].get("conditions")

    wait_for("another refusal", has_failed)


def test_trouble_that_begins_just_after_a_dry_run_raises_no_suspicion(install, space):
    dry_runs = []

    def break_all_but_the_first_dry_runs(pod):
        if pod["metadata"].get("name") == names.REHEARSAL:
            dry_runs.append(time.monotonic())
            if dry_runs[-1] - dry_runs[0] < 0.8:
                return []
        return [{"op": "add", "path": "/spec/restartPolicy", "value": "Broken"}]

    kept = install.total("podwright_probes_total", reason="refused")
    with webhook(install, space, "zz-after", break_all_but_the_first_dry_runs):
        space.create(make_workload())
        wait_for("a broken dry run", lambda: dry_runs and dry_runs[-1] - dry_runs[0] >= 0.8)
        retry_after_follow_ups(install, space)
    assert install.total("podwright_probes_total", reason="refused") == kept
    assert shapes(space.wait_for_pods(2)) == WHOLE


def test_a_single_pod_in_a_healthy_cluster_is_not_rehearsed(install, space):
    space.create(make_workload())
    space.wait_for_pods(1)
    assert install.dry_runs_in(space) == 0


# Real refusals


@pytest.mark.parametrize(("policy", "shape"), [(NO_GRPC, KEPT_EXEC), (NO_FIELD_ENV, NO_ENV)])
def test_each_kind_of_controller_gets_in_and_loses_only_what_is_refused(install, space, capsys, policy, shape):
    job = make_workload("job", make_pod(spec={"restartPolicy": "Never"}))["spec"]["template"]
    twice = {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], "ports": [{"containerPort": 50051}] * 2}
    indexed = {"template": job | {"metadata": {"labels": {"app": "indexed"}}}, "completionMode": "Indexed"}
    indexed |= {"completions": 4, "parallelism": 4}
    workloads = {
        "deployment": (make_workload("deployment", replicas=8), 8),
        "placed": (make_workload("placed", make_pod(spec={"nodeName": "worker-a"})), 1),
        "repeats": (make_workload("repeats", make_pod(container=twice)), 1),
        "set": (make_workload("set", kind="StatefulSet", replicas=3, podManagementPolicy="Parallel"), 3),
        "daemon": (make_workload("daemon", kind="DaemonSet"), 3),
        "job": ({"kind": "Job", "metadata": {"name": "job"}, "spec": {"template": job}}, 1),
        "indexed": ({"kind": "Job", "metadata": {"name": "indexed"}, "spec": indexed}, 4),
    }
    counted = install.total("podwright_refused_pods_total")
    with pod_policy(space, policy, make_pod()):
        began = time.monotonic()
        for workload, _ in workloads.values():
            space.create(workload)
        space.create(make_workload("other", make_pod(container={"image": "exempt"}), replicas=5))
        for name, (_, count) in workloads.items():
            assert shapes(space.wait_for_pods(count, selector=f"app={name}")) == shape
            report(capsys, f"{name}: in by {time.monotonic() - began:.1f} s")
        assert shapes(space.wait_for_pods(5, selector="app=other")) == WHOLE
    wait_for("the Events", lambda: len(step_back_events(space)) == len(workloads))
    assert all("house rules" in event["message"] for event in step_back_events(space))
    assert install.total("podwright_refused_pods_total") - counted == len(workloads)
    space.kubectl("delete", "events", "--field-selector=reason=FailedCreate")  # Kubernetes stops writing these
    found = {each["name"]: each for each in findings(space, "refused-pods")}
    assert found.keys() == workloads.keys()
    assert all(each["reason"] == "stepped-back" and "house rules" in each["message"] for each in found.values())


@pytest.mark.parametrize(
    ("policy", "shape"),
    [
        (NO_FIELD_ENV, NO_ENV),
        (NO_GRPC, KEPT_EXEC),
        (f"request.userInfo.username.endsWith(':podwright') || {NO_GRPC}", KEPT_EXEC),
    ],
    ids=["env", "probe", "probe-unless-podwright-asks"],
)
def test_ten_scale_ups_across_restarts(install, space, capsys, policy, shape):
    waits = []
    with pod_policy(space, policy, make_pod()):
        space.create(make_workload(replicas=0))
        for step in range(1, 11):
            for replica in {4: [0], 7: [0, 1]}.get(step, []):
                install.restart(replica)
            began = time.monotonic()
            scale(space, 3 * step)
            assert shapes(space.wait_for_pods(3 * step)) == shape
            waits.append(time.monotonic() - began)
    report(capsys, f"ten scale-ups waited {' '.join(f'{wait:.1f}' for wait in waits)} s")


def test_the_whole_change_returns_once_the_policy_is_gone(space):
    with pod_policy(space, f"{NO_GRPC} && {NO_FIELD_ENV}", make_pod()):
        space.create(make_workload())
        assert shapes(space.wait_for_pods(1)) == {("exec", False)}

    def next_pod_is_whole():
        space.kubectl("delete", "pods", "--all", "--force")
        return shapes(space.wait_for_pods(1)) == WHOLE

    wait_for("a pod with the whole change", next_pod_is_whole, 30)


def test_a_policy_that_goes_by_name_costs_the_probe_but_never_the_env(install, space):
    by_name = "object.metadata.name == 'podwright-rehearsal' || "
    env_space = Space(install.plane)
    with pod_policy(space, by_name + NO_GRPC, make_pod()), pod_policy(env_space, by_name + NO_FIELD_ENV, make_pod()):
        env_space.create(make_workload())
        space.create(make_workload(kind="StatefulSet"))
        assert shapes(space.wait_for_pods(1)) == KEPT_EXEC
        wait_for("the Event", lambda: step_back_events(space))
        [finding] = findings(space, "refused-pods")
        assert "pod's name" in finding["message"] and "house rules" in finding["message"]
        wait_for("a dry run and its recheck", lambda: install.dry_runs_in(env_space) >= 2)
        retry_after_follow_ups(install, env_space)
        assert not env_space.pods()


def test_an_earlier_webhook_that_would_add_its_sidecar_twice(install, space):
    def inject(_pod):
        return [{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]

    with webhook(install, space, "before", inject), pod_policy(space, NO_FIELD_ENV, make_pod()):
        space.create(make_workload(replicas=2))
        assert shapes(space.wait_for_pods(2)) == NO_ENV


def test_an_operators_pods_get_in(space):
    pod = make_pod(ownerReferences=operator_reference(space))
    with pod_policy(space, NO_FIELD_ENV, make_pod()):
        wait_for("the pod", lambda: space.apply(pod, check=False).returncode == 0)
    assert shapes([space.pod()]) == NO_ENV


def test_under_require_only_the_affinity_and_the_rewrite_give_way(install):
    spaces = [Space(install.plane, WITHOUT_PROOF | {names.TOPOLOGY: "require"}) for _ in range(2)]
    no_affinity, no_env = spaces
    with (
        pod_policy(no_affinity, "!has(object.spec.affinity)", make_pod()),
        pod_policy(no_env, NO_FIELD_ENV, make_pod()),
    ):
        for space in spaces:
            space.create(make_workload())
        [pod] = no_affinity.wait_for_pods(1)
        assert shapes([pod]) == WHOLE and "affinity" not in pod["spec"]
        wait_for("the Event", lambda: step_back_events(no_affinity))
        assert "allow a node affinity" in findings(no_affinity, "refused-pods")[0]["fix"]
        assert "node affinity is refused" in no_affinity.podwright("doctor").stdout
        advice = no_env.podwright("doctor").stdout
        assert not no_env.pods() and "env or labels are refused" in advice and f"{names.TOPOLOGY}: skip" not in advice


def test_a_pod_that_uses_the_refused_env_stays_refused_and_is_advised_no_opt_out(install, space):
    uses_zone = make_pod(container={"args": ["--rack=$(K8S_NODE_ZONE)"]})
    with pod_policy(space, NO_FIELD_ENV, make_pod()):
        space.create(make_workload("rack", uses_zone))
        space.create(make_workload())
        wait_for("the other workload's Event", lambda: step_back_events(space))
        assert "house rules" in space.apply(uses_zone, check=False).stderr
        assert not space.pods("app=rack")
        [finding] = [each for each in findings(space, "refused-pods") if each["name"] == "rack"]
    assert "house rules" in finding["message"] and ": skip" not in finding["fix"]


# What a caller and the ServiceAccount can do


def owner_reference(uid):
    return [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "app", "uid": uid, "controller": True}]


def test_a_forged_pod_that_is_really_refused_proves_nothing_about_real_ones(install, space):
    victim = space.create(make_workload(pod=make_pod(container={"image": "exempt"}), kind="ReplicaSet", replicas=0))
    forged = make_pod(labels={"app": "app"}, ownerReferences=owner_reference(victim["metadata"]["uid"]))
    with pod_policy(space, NO_FIELD_ENV, make_pod()):
        proved = install.total("podwright_rehearsals_total", result="refused")
        for _ in range(8):
            post(install, review(forged, space.name))
            time.sleep(0.4)
        assert install.total("podwright_rehearsals_total", result="refused") > proved
        space.kubectl("scale", "replicaset/app", "--replicas=4")
        assert {has_env for _, has_env in shapes(space.wait_for_pods(4))} == {True}
    wait_for_follow_ups(install)
    assert not any("env" in event["message"] for event in step_back_events(space))


def test_a_real_create_cannot_ask_for_less(space):
    assert shapes([space.create(make_pod(), fieldManager="podwright-rehearsal-no-probes-no-topology")]) == WHOLE


def test_a_flood_of_forged_reviews_is_bounded_and_holds_up_no_other_namespace(install, space):
    noisy, stop = Space(install.plane), threading.Event()

    def flood():
        with closing(connect(install)) as connection:
            for index in range(6000):
                pod = make_pod(labels={"n": str(index)}, ownerReferences=owner_reference(str(index // 3)))
                connection.request("POST", "/mutate", review(pod, noisy.name))
                connection.getresponse().read()
                if stop.wait(0.002):
                    return

    with pod_policy(noisy, NO_FIELD_ENV, make_pod()), pod_policy(space, NO_FIELD_ENV, make_pod()):
        began, thread = time.monotonic(), threading.Thread(target=flood)
        thread.start()
        wait_for("a full queue", lambda: install.total("podwright_rehearsals_total", result="dropped"))
        space.create(make_workload(replicas=3))
        assert shapes(space.wait_for_pods(3)) == NO_ENV
        stop.set()
        thread.join()
        allowed = rehearser.BURST + rehearser.REQUESTS_PER_SECOND * (time.monotonic() - began)
        assert 0 < install.dry_runs_in(noisy) <= allowed
    assert not list(noisy.cluster.list(noisy.url("events")))


def test_dry_runs_wait_for_their_turn(space, monkeypatch):
    monkeypatch.setattr(rehearser, "REQUESTS_PER_SECOND", 2)
    monkeypatch.setattr(rehearser, "BURST", 1)
    slow, began = rehearser.Rehearser(space.cluster), time.monotonic()
    case = slow.case_of(make_pod(), space.name, Part.PROBES)
    assert [slow.rehearse_now(case).without for _ in range(4)] == [NOTHING] * 4
    assert time.monotonic() - began >= 1.5


def test_the_service_account_can_create_no_real_pod(install, space):
    account, outside = (
        Cluster(install.plane.kubeconfig_for(names.INSTALL_NAMESPACE, "podwright")),
        Space(space.plane, {}),
    )

    def apply(namespace, name, body_name=None, **query):
        url, query = path("pods", namespace, name), {"fieldManager": "test", **query}
        return account.send("PATCH", url, query, make_pod(body_name or name), content_type=APPLY_PATCH)

    def bind(name, **query):
        return account.send("POST", space.url("pods", name) + "/binding", query, make_binding("worker-a", name))

    assert apply(space.name, names.REHEARSAL, dryRun="All")["metadata"]["name"] == names.REHEARSAL
    generated = make_pod("", generateName=names.REHEARSAL)
    attempts = {
        "only as a dry run": [
            lambda: apply(space.name, names.REHEARSAL),
            lambda: apply(outside.name, names.REHEARSAL, dryRun="All"),
            lambda: apply("kube-system", names.REHEARSAL, dryRun="All"),
        ],
        "bind a pod only as a dry run": [lambda: bind(names.REHEARSAL)],
        "cannot create|forbidden": [
            lambda: bind("other", dryRun="All"),
            lambda: apply(space.name, "other"),
            lambda: apply(space.name, "other", dryRun="All"),
            lambda: account.send("POST", space.url("pods"), body=make_pod(names.REHEARSAL)),
            lambda: account.send("POST", space.url("pods"), body=generated),
        ],
        "does not match": [lambda: apply(space.name, names.REHEARSAL, "other")],
    }
    for refusal, requests in attempts.items():
        for request in requests:
            with pytest.raises(ApiError, match=refusal):
                request()
    assert not space.pods() and not outside.pods()
