import json
import time

import pytest

from tests.e2e.node import NEXT_SERVER_IMAGE, SERVER_IMAGE
from tests.e2e.release import OWN, server_pod
from tests.objects import exec_probe, first_container, make_workload
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import dig, is_ready

VERIFIED = {names.ENABLED: "true"}  # the default mode
PROVED, UNREACHABLE = (SERVER_IMAGE, "proved"), (SERVER_IMAGE, "unreachable")
STALLED = (SERVER_IMAGE, "stalled")


def handler(pod):
    return "grpc" if "grpc" in first_container(pod)["readinessProbe"] else "exec"


def deploy(space, pod):
    space.apply(make_workload(pod=pod, strategy={"rollingUpdate": {"maxUnavailable": 0}}))


def roll(space, *change):
    """The handler of the pod that the change brings, once that pod is Ready."""
    space.kubectl(*(change or ("rollout", "restart", "deployment/app")))
    deadline = time.monotonic() + 90
    while space.kubectl("rollout", "status", "deployment/app", "--timeout=1s", check=False).returncode:
        assert any(map(is_ready, space.pods())) and time.monotonic() < deadline
    return handler(space.wait_for_pods(1, is_ready)[0])


def wait_for_evidence(release, space, *want):
    wait_for(f"evidence {want}", lambda: release.evidence(space) == list(want))
    time.sleep(0.5)  # for the other replica's watch


def reasons(space):
    return {finding["reason"] for finding in json.loads(space.podwright("audit", "-o", "json").stdout)["findings"]}


def test_a_loopback_server_that_predates_the_opt_in_keeps_its_probe(release, new_space):
    space = new_space({})
    deploy(space, server_pod(PRIVATE="1"))
    space.wait_for_pods(1, is_ready)
    space.label({names.ENABLED: "true"})
    wait_for_evidence(release, space, UNREACHABLE)
    assert "unreachable" in reasons(space)
    assert "unreachable" in space.podwright("preview", "deploy/app").stdout
    assert roll(space) == "exec"
    assert roll(space, "set", "image", "deployment/app", f"app={NEXT_SERVER_IMAGE}") == "exec"
    assert handler(new_space().create(server_pod(PRIVATE="1"), dryRun="All")) == "grpc"  # never across namespaces


def test_verified_rewrites_only_what_is_proved(release, new_space, capsys, tmp_path):
    private, healthy = new_space(VERIFIED), new_space(VERIFIED)
    deploy(healthy, server_pod())
    assert handler(healthy.wait_for_pods(1, is_ready)[0]) == "exec"
    ready = time.monotonic()
    wait_for("proof", lambda: release.evidence(healthy) == [PROVED])
    with capsys.disabled():
        print(f"\nReady to proof: {time.monotonic() - ready:.1f} s")
    deploy(private, server_pod(PRIVATE="1"))
    assert handler(private.wait_for_pods(1, is_ready)[0]) == "exec"
    assert roll(healthy) == "grpc"
    wait_for_evidence(release, private, UNREACHABLE)
    assert roll(private) == "exec"

    for space, pod, changes in (
        (healthy, server_pod(), 1),
        (private, server_pod(PRIVATE="1"), 0),
        (healthy, server_pod(A="b"), 0),
    ):
        (file := tmp_path / "app.json").write_text(json.dumps(make_workload(pod=pod)))
        assert space.podwright("migrate", "--verified", "--check", "-f", file).returncode == changes


def test_declared_steps_back_from_a_new_loopback_server(release, space):
    before = release.metric("podwright_stalled_probes_total")
    deploy(space, server_pod(PRIVATE="1"))
    wait_for("the Event", lambda: "RewrittenProbeNeverPassed" in space.kubectl("get", "events").stdout)
    assert release.metric("podwright_stalled_probes_total") == before + 1
    assert reasons(space) & {"never-passed", "admission-rewrite"} == {"never-passed"}
    wait_for_evidence(release, space, STALLED)
    space.kubectl("delete", "pod", space.pods()[0]["metadata"]["name"])
    assert handler(space.wait_for_pods(1, is_ready)[0]) == "exec"
    wait_for_evidence(release, space, UNREACHABLE)


@pytest.fixture
def replacing(release):
    release.install("--set=config.probes.replaceStalled=true")
    yield
    release.install()


def test_replace_stalled_mends_a_loopback_server_and_spares_the_rest(release, replacing, new_space, capsys):
    def uid(space):
        return space.wait_for_pods(1)[0]["metadata"]["uid"]

    healthy, slow, private = new_space(), new_space(), new_space()
    deploy(healthy, server_pod())
    deploy(slow, server_pod(SLOW="20"))
    deploy(private, server_pod(PRIVATE="1"))
    deployed, spared = time.monotonic(), [uid(healthy), uid(slow)]
    assert handler(private.wait_for_pods(1)[0]) == "grpc"
    wait_for_evidence(release, slow, STALLED)
    assert handler(private.wait_for_pods(1, is_ready, seconds=150)[0]) == "exec"
    with capsys.disabled():
        print(f"\nA hidden loopback server, from deployed to Ready: {time.monotonic() - deployed:.1f} s")
    wait_for_evidence(release, private, UNREACHABLE)
    wait_for_evidence(release, slow, PROVED)
    assert [handler(space.wait_for_pods(1, is_ready)[0]) for space in (healthy, slow)] == ["grpc", "grpc"]
    assert [uid(healthy), uid(slow)] == spared
    assert handler(slow.create(server_pod(SLOW="20"), dryRun="All")) == "grpc"
    assert release.metric("podwright_replaced_pods_total") == 1
    assert "StalledPodReplaced" in private.kubectl("get", "events").stdout


@pytest.mark.parametrize("kind", ["startupProbe", "livenessProbe"])
def test_a_rewritten_probe_that_restarts_its_container_is_reported(space, kind):
    space.create(server_pod(PRIVATE="1", probes={kind: exec_probe(periodSeconds=2, initialDelaySeconds=2)}))
    assert wait_for("the Event", lambda: f"The {kind} of app" in space.kubectl("get", "events").stdout)


def test_an_undeclared_port_is_proved_and_then_rewritten(release, space):
    deploy(space, server_pod(declared=False))
    assert handler(space.wait_for_pods(1, is_ready)[0]) == "exec"
    wait_for_evidence(release, space, PROVED)
    assert roll(space) == "grpc"


def test_an_image_changed_in_place_is_proved_only_by_running(release, space):
    space.create(server_pod())
    wait_for_evidence(release, space, PROVED)
    space.kubectl("set", "image", "pod/app", "app=lab.local/absent:1")
    space.wait_for_pod(lambda pod: not is_ready(pod))
    space.kubectl("set", "image", "pod/app", f"app={NEXT_SERVER_IMAGE}")
    wait_for_evidence(release, space, PROVED, (NEXT_SERVER_IMAGE, "proved"))


def test_slow_and_sick_servers_are_never_unreachable(release, new_space):
    """With only a liveness probe a pod is Ready at once, so the verifier does dial these while they fail."""
    slow, sick = new_space(VERIFIED), new_space(VERIFIED)
    before = {
        result: release.metric("podwright_verifications_total", result=result) for result in ("refused", "not-serving")
    }
    slow.create(server_pod(SLOW="20", probes={"livenessProbe": exec_probe(initialDelaySeconds=25, timeoutSeconds=3)}))
    sick.create(server_pod(SICK="1", probes={"livenessProbe": exec_probe(failureThreshold=100, timeoutSeconds=3)}))
    first = wait_for("any evidence", lambda: release.evidence(slow))
    assert (first, release.evidence(sick)) == ([PROVED], [])
    assert all(
        release.metric("podwright_verifications_total", result=result) > count for result, count in before.items()
    )


def test_evidence_survives_a_restart_and_damage_stops_nothing(release, new_space):
    space = new_space(VERIFIED)
    space.create(server_pod())
    wait_for_evidence(release, space, PROVED)
    space.kubectl("delete", "pod", "app")
    release.kill_all()
    release.revive()
    assert wait_for("the webhook", lambda: handler(space.create(server_pod(), dryRun="All")) == "grpc")

    url = path("configmaps", OWN, "podwright-evidence")
    release.cluster.merge(url, {"data": {"evidence.json": '{"version": 1, "observ'}})
    wait_for("both replicas to report it", lambda: release.metric("podwright_errors_total", stage="evidence") >= 2)
    assert "evidence is damaged" in release.doctor().stdout
    created = space.create(server_pod(OTHER="1"))
    assert dig(first_container(created), "env", 0, "name") == "K8S_NODE_ZONE"
    wait_for("the repair", lambda: "observations" in release.cluster.get(url)["data"]["evidence.json"])
    assert release.evidence(space) == [PROVED, PROVED]
