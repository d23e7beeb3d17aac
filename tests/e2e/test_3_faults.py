import itertools
import re
import threading
import time
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.node import NODE, SERVER_IMAGE, ZONE, ZONE_ID, shell
from tests.e2e.release import SECRET, WEBHOOKS
from tests.objects import first_container, make_pod, zone_of
from tests.support import ROOT, relabel_node, sum_samples
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, dig, is_ready

IDLE = {"image": SERVER_IMAGE}
PAPER_NODE = "paper"  # has no kubelet, so that hundreds of pods can be scheduled without being run


def failed_calls(release):
    page = release.kubectl("get", "--raw", "/metrics").stdout
    page = "".join(line for line in page.splitlines(keepends=True) if "apiserver_admission_webhook_" in line)
    counters = "apiserver_admission_webhook_rejection_count", "apiserver_admission_webhook_fail_open_count"
    return sum(sum_samples(page, name + suffix) for name in counters for suffix in ("", "_total"))


def create_pods_until(space, done):
    spec = {"nodeSelector": {"kubernetes.io/hostname": PAPER_NODE}, "tolerations": [{"operator": "Exists"}]}
    deadline = time.monotonic() + 300
    for index in itertools.count():
        if done.is_set() or time.monotonic() > deadline:
            return index
        space.create(make_pod(f"p{index}", spec=spec))
        pod = space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"), f"p{index}")
        assert annotations_of(pod).get(names.ZONE) == "paper-zone" and first_container(pod).get("env")
        space.cluster.send("DELETE", space.url("pods", f"p{index}"), {"gracePeriodSeconds": 0})
    return None


def test_a_rolling_restart_and_a_ca_rotation_drop_no_call(release, space, capsys):
    release.plane.add_node(PAPER_NODE, {names.ZONE: "paper-zone"}, [{"key": "paper", "effect": "NoSchedule"}])
    release.install("--set=webhook.failurePolicy=Fail")
    before, old, done = failed_calls(release), release.cluster.get(SECRET)["data"], threading.Event()

    def bundle():
        return b64decode(release.cluster.get(WEBHOOKS)["webhooks"][0]["clientConfig"]["caBundle"])

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(create_pods_until, space, done)
        try:
            release.kubectl("rollout", "restart", "deployment/podwright")
            release.settle()
            release.kubectl("annotate", "secret", "podwright-tls", "podwright.dev/rotate=now")
            wait_for("the switch", lambda: release.cluster.get(SECRET)["data"]["tls.crt"] != old["tls.crt"])
            assert bundle().count(b"BEGIN") == 2
            time.sleep(6)  # stands for the ten minutes after which the old CA goes
            release.cluster.merge(SECRET, {"data": {"since": b64encode(b"2020-01-01T00:00:00+00:00").decode()}})
            wait_for("the old CA to go", lambda: b64decode(old["ca.crt"]) not in bundle())
            time.sleep(3)
        finally:
            done.set()
    created, failed = load.result(), failed_calls(release) - before
    with capsys.disabled():
        print(f"\n{created} pods through a restart and a rotation, {failed:g} failed calls")
    assert created > 50 and failed == 0
    release.cluster.send("DELETE", path("nodes", name=PAPER_NODE))
    release.install()


def test_with_every_replica_dead_pods_schedule_and_kafka_waits(release, space):
    before = failed_calls(release)
    release.kill_all()
    space.create(make_pod(command=None, container=IDLE))
    kafka = (ROOT / "examples/kafka/kafka.yaml").read_text().replace("registry.example/kafka:1.0", SERVER_IMAGE)
    space.kubectl("apply", "-f", "-", stdin=kafka)
    assert zone_of(space.wait_for_pod(is_ready)) is None
    wait_for(
        "the init container",
        lambda: "waiting for the zone" in space.kubectl("logs", "kafka-0", "-c", "wait-for-zone", check=False).stdout,
    )
    assert not is_ready(space.pod("kafka-0"))
    assert failed_calls(release) > before  # so the count that must stay 0 above does count

    release.revive()
    assert zone_of(space.labelled()) == ZONE
    space.wait_for_pod(is_ready, "kafka-0")
    assert space.kubectl("exec", "kafka-0", "--", "printenv", "KAFKA_BROKER_RACK").stdout.strip() == ZONE_ID


def sees_relabelled_node(release, space, zone):
    relabel_node(release.plane, NODE, {names.ZONE: zone})
    space.wait_for_pod(lambda pod: zone_of(pod) == zone, seconds=150)
    new_pod = make_pod("new", spec={"nodeName": NODE})
    return wait_for("admission to see it", lambda: zone_of(space.create(new_pod, dryRun="All")) == zone)


def test_an_api_server_restart_a_silent_watch_and_a_dead_leader(release, space):
    space.create(make_pod(command=None, container=IDLE))
    space.labelled()
    restarts = [dig(pod, "status", "containerStatuses", 0, "restartCount") for pod in release.pods()]

    server = release.plane.processes["kube-apiserver"]
    server.kill()
    server.start()
    release.plane.wait_until_serving()
    assert sees_relabelled_node(release, space, "after-restart")

    wait_for("every watch to be back", lambda: release.metric("podwright_cache_age_seconds") < 60)
    established = shell("ss", "-Htn", "state", "established", f"sport = :{release.plane.port}")
    peers = re.findall(r"(10\.88\.0\.\d+)\]?:(\d+)\s*$", established, re.MULTILINE)
    assert len(peers) >= 8
    errors = release.metric("podwright_errors_total", stage="watch")
    for address, port in peers:
        shell("iptables", "-I", "INPUT", "-p", "tcp", "-s", address, "--sport", port, "-j", "DROP")
        shell("iptables", "-I", "OUTPUT", "-p", "tcp", "-d", address, "--dport", port, "-j", "DROP")
    assert sees_relabelled_node(release, space, "after-silence")
    assert release.metric("podwright_errors_total", stage="watch") > errors
    assert [dig(pod, "status", "containerStatuses", 0, "restartCount") for pod in release.pods()] == restarts

    leader = release.leader()
    release.kill(leader)
    assert sees_relabelled_node(release, space, ZONE)
    # The other replica and the dead one's replacement wait out the same Lease, so either may win.
    assert release.leader()["metadata"]["uid"] != leader["metadata"]["uid"]
    release.settle()
