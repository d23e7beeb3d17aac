import pytest

from tests.objects import PLAIN, admitted, exec_probe, first_container, make_pod, make_view
from tests.support.evidence import NOW, STORED_V1, at, observed, reason, running
from webhook import names
from webhook.probes.rules.checks import checks_for
from webhook.probes.rules.evidence import LIFETIME, SIZE_LIMIT, NewerEvidence, Subject, load_evidence
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_stalled


def test_proof_lifts_three_reasons_for_exactly_that_server():
    server = {"ports": [], "args": ["127.0.0.1:50051"]}
    evidence = observed((server, "proved"))
    assert reason(evidence, server) == "migratable"
    assert reason(evidence, server, spec={"hostNetwork": True}) == "host-network"
    assert reason(evidence, server, namespace="other") == "loopback-bind"
    for change in {"image": "app:2"}, {"command": ["a"]}, {"env": [{"name": "A"}]}, {"envFrom": [{"prefix": "a"}]}:
        assert reason(evidence, server | change) == "loopback-bind"
    volumes = [{"name": "v", "configMap": {"name": "other"}}]
    assert reason(evidence, server | {"volumeMounts": [{"name": "v"}]}, spec={"volumes": volumes}) == "loopback-bind"


def test_unreachable_carries_over_until_disproved():
    broken, mended = ({}, "unreachable"), ({"image": "app:2"}, "proved")
    for image, want in ("app:3", "unreachable"), ("app@sha256:0", "unreachable"), ("app:5000/other", "unverified"):
        assert reason(observed(broken), {"image": image}) == want
    assert reason(observed(broken), annotations={names.PROBES: "migrate"}) == "unreachable"
    after = [reason(observed(broken, mended), {"image": f"app:{tag}"}) for tag in (1, 2, 3)]
    assert after == ["unreachable", "migratable", "unverified"]
    assert reason(observed(broken, ({"args": ["other"]}, "proved")), {"image": "app:3"}) == "unreachable"


def test_the_version_1_form_is_written_read_and_expires():
    assert observed(({}, "proved")).dump() == STORED_V1
    assert reason(load_evidence(STORED_V1, NOW)[0]) == "migratable"
    assert reason(load_evidence(STORED_V1, NOW + LIFETIME)[0]) == "unverified"


def test_damage_is_named_and_the_rest_is_kept():
    evidence, damage = load_evidence(STORED_V1.replace("[[", "[[1],null,["), NOW)
    assert (len(evidence.observations), damage) == (1, "2 of 3 observations are malformed")
    assert "not JSON" in load_evidence("{", NOW)[1]
    with pytest.raises(NewerEvidence):
        load_evidence('{"version":2}', NOW)


def test_a_flood_in_one_namespace_pushes_out_only_its_own_proof():
    flood = {Subject("noisy", f"{'x' * 200}:{n}", 1, "d"): "proved" for n in range(5000)}
    warning = Subject("noisy", "private", 1, "d")
    evidence = observed(({}, "proved")).adding({warning: "unreachable"}, NOW).adding(flood, NOW + 9)
    assert SIZE_LIMIT - 1000 < len(evidence.dump()) < SIZE_LIMIT + 100
    assert reason(evidence) == "migratable" and warning in evidence.observations


@pytest.mark.parametrize(
    "pod",
    [
        running(make_pod(), ready=False),
        running(make_pod(spec={"hostNetwork": True})),
        running(make_pod(annotations={"linkerd.io/inject": "enabled", names.PROBES: "migrate"})),
        running(make_pod(command=["grpc_health_probe", "-addr=db:50051"])),
        running(make_pod(command=[*PLAIN, "-tls"])),
    ],
)
def test_pods_that_are_never_dialled(pod):
    assert checks_for(pod, make_view(), NOW) == []


@pytest.mark.parametrize(
    ("reported", "created", "image_set", "checked"),
    [
        ("app:0", -9, 5, False),
        ("my-app:1", -9, 0, False),
        ("app:0", -9, -5, True),  # restarted since, so this is another name of the same image
        ("sha256:0", 5, 5, True),  # the node's clock is behind
        ("docker.io/library/app:1", -9, 5, True),  # the same manager changed something else
    ],
)
def test_an_image_changed_in_place_is_checked_only_once_it_runs(reported, created, image_set, checked):
    pod = running(make_pod(creationTimestamp=at(created)), image=reported)
    owned = {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:image": {}}}}}
    pod["metadata"]["managedFields"] = [{"time": at(image_set), "fieldsV1": owned}, {"time": at(9), "fieldsV1": {}}]
    assert bool(checks_for(pod, make_view(), NOW)) is checked


def test_a_refusal_must_outlast_what_a_liveness_probe_would_tolerate():
    pod = running(make_pod(command=None, container={"livenessProbe": exec_probe(initialDelaySeconds=100)}))
    assert checks_for(pod, make_view(), NOW + 40)[0].refusal_seconds == 60 + 31 + 30 + 5


def killed(after, code=137):
    last = {"terminated": {"startedAt": at(-after), "finishedAt": at(0), "exitCode": code}}
    return {"lastState": last, "started": False}


@pytest.mark.parametrize(
    ("kind", "status", "age", "want"),
    [
        ("readinessProbe", {"ready": False}, 40, True),
        ("readinessProbe", {"ready": False}, 20, False),
        ("readinessProbe", {"ready": False, "changed": 15}, 99, False),
        ("readinessProbe", {}, 99, False),
        ("startupProbe", {"ready": False, **killed(60)}, 1, True),
        ("startupProbe", {"ready": False, **killed(3)}, 1, False),
        ("livenessProbe", killed(30, 143), 1, True),
        ("livenessProbe", killed(30, 1), 1, False),
        ("livenessProbe", killed(3000), 1, False),
        ("livenessProbe", killed(30), 500, False),
    ],
)
def test_a_rewritten_probe_that_never_passed(kind, status, age, want):
    pod = running(admitted(make_pod(command=None, container={kind: exec_probe()})), **status)
    assert "grpc" in first_container(pod)[kind]
    assert is_stalled(pod, rewritten_probes(pod)[0], NOW + age) is want
