import pytest
from pydantic import ValidationError

from tests.objects import admitted, make_pod, make_view, owned_by
from tests.support.evidence import NOW, STORED_V1, at, observed, reason, running
from webhook import names
from webhook.config import Config
from webhook.probes.rules.checks import RETRY_UNREACHABLE_AFTER, checks_for
from webhook.probes.rules.evidence import NO_EVIDENCE, REFRESH_AFTER, Reachability, Subject, load_evidence
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import GRACE, never_ready, replaceable_from, server_behind, stall_is_news

PROVED, UNREACHABLE, STALLED = Reachability


def native_pod(created=0, spec=None, status=None, **metadata):
    metadata = {"creationTimestamp": at(created), "ownerReferences": owned_by("1"), **metadata}
    pod = admitted(make_pod(spec={"restartPolicy": "Always", **(spec or {})}, **metadata))
    return running(pod, **{"ready": False, **(status or {})})


SERVER = server_behind(native_pod(), rewritten_probes(native_pod())[0], Config())


def history(*results):
    """One result every 40 s."""
    evidence = NO_EVIDENCE
    for step, result in enumerate(results, 1):
        evidence = evidence.adding({SERVER: result}, NOW + 40 * step)
    return evidence


@pytest.mark.parametrize(
    ("results", "want", "next_tag"),
    [
        ([STALLED], "stalled", "stalled"),
        ([PROVED, STALLED], "stalled", "stalled"),
        ([UNREACHABLE, STALLED], "unreachable", "unreachable"),
        ([STALLED, UNREACHABLE], "unreachable", "unreachable"),
        ([STALLED, PROVED], "migratable", "unverified"),
    ],
)
def test_which_result_holds(results, want, next_tag):
    evidence = history(*results)
    assert (reason(evidence), reason(evidence, {"image": "app:2"})) == (want, next_tag)
    assert load_evidence(evidence.dump(), NOW)[0].observations == evidence.observations


def test_stalls_are_stored_apart_and_their_damage_is_named():
    stored = observed(({}, PROVED)).adding({Subject("shop", "b", 1, "d"): STALLED}, NOW).dump()
    assert stored == STORED_V1[:-1] + f',"stalls":[["shop","b",1,"d",{NOW},{NOW},false]]}}'
    for damaged in "[[1]]", "7":
        evidence, damage = load_evidence(STORED_V1[:-1] + f',"stalls":{damaged}}}', NOW)
        assert (len(evidence.observations), damage) == (1, "1 of 2 observations are malformed")


def test_all_proof_goes_before_any_failure_and_then_the_largest_namespace_pays():
    def flood(count):
        return {Subject("noisy", f"{'x' * 200}:{n}", 1, "d"): (STALLED, UNREACHABLE)[n % 2] for n in range(count)}

    proof = {Subject(f"quiet-{n}", "x" * 200, 1, "d"): PROVED for n in range(1000)}
    full = history(STALLED).adding(proof, NOW + 50).adding(flood(3000), NOW)
    assert flood(3000).keys() <= full.observations.keys() and not proof.keys() <= full.observations.keys()
    assert full.adding(flood(5000), NOW + 99).namespaces == {"shop", "noisy"}


def test_a_pod_that_stays_stuck_does_not_undo_later_proof():
    proof = history(STALLED, PROVED).observations[SERVER]
    assert [stall_is_news(native_pod(created), proof, NOW + 999) for created in (0, 100)] == [False, True]


@pytest.mark.parametrize(("ready_since", "settles"), [(10, False), (36, True), (99, True)])
def test_only_a_pod_that_turned_ready_since_settles_a_stall(ready_since, settles):
    [check] = checks_for(native_pod(status={"ready": True, "changed": ready_since}), make_view(), NOW + 100)
    assert check.can_add_to(history(STALLED).observations[SERVER], NOW + 100) is settles


def test_a_vouched_pod_that_is_never_dialled_still_ends_its_stall():
    pod = native_pod(spec={"hostNetwork": True}, status={"ready": True}, annotations={names.PROBES: "migrate"})
    assert checks_for(pod, make_view(), NOW) == []
    assert [check.passed for check in checks_for(pod, make_view(evidence=history(STALLED)), NOW)] == [True]


@pytest.mark.parametrize(
    ("pod", "evidence", "due"),
    [
        (native_pod(), history(STALLED), NOW + 40 + GRACE),
        (native_pod(), history(STALLED, STALLED), NOW + 40 + GRACE),
        (native_pod(), history(UNREACHABLE), NOW + 40 + GRACE),
        (native_pod(), history(), None),
        (native_pod(), history(STALLED, PROVED), None),
        (native_pod(), history(PROVED, STALLED, STALLED), None),
        (native_pod(created=50), history(STALLED), None),
        (native_pod(), history(STALLED).adding({SERVER._replace(settings="the last pod's"): STALLED}, NOW - 9), None),
        (native_pod(ownerReferences=[]), history(STALLED), None),
        (native_pod(spec={"restartPolicy": "OnFailure"}), history(STALLED), None),
        (native_pod(status={"ready": True}), history(STALLED), None),
        (native_pod(status={"changed": 30}), history(STALLED), None),
        (native_pod(deletionTimestamp=at(9)), history(STALLED), None),
    ],
)
def test_which_pods_are_replaced(pod, evidence, due):
    assert replaceable_from(pod, evidence, Config(), NOW + 200) == due


def test_replacing_needs_the_verifier():
    with pytest.raises(ValidationError, match="needs `verify`"):
        Config.model_validate({"probes": {"replaceStalled": True, "verify": False}})


@pytest.mark.parametrize(
    ("result", "age", "news"),
    [(STALLED, REFRESH_AFTER - 1, False), (STALLED, REFRESH_AFTER, True), (UNREACHABLE, REFRESH_AFTER, False)],
)
def test_a_known_stall_is_written_again_only_to_refresh_it(result, age, news):
    known = history(result).observations[SERVER]
    assert stall_is_news(native_pod(), known, known.seen + age) is news


@pytest.mark.parametrize(("result", "wait"), [(PROVED, REFRESH_AFTER), (UNREACHABLE, RETRY_UNREACHABLE_AFTER)])
def test_a_known_server_is_checked_again_only_after_a_wait(result, wait):
    [check] = checks_for(native_pod(status={"ready": True}), make_view(), NOW)
    known = history(result).observations[SERVER]
    assert [check.can_add_to(known, known.seen + age) for age in (wait - 1, wait)] == [False, True]


@pytest.mark.parametrize(
    ("containers_ready", "changed", "never"), [(False, 0, True), (False, 60, False), (True, 0, False)]
)
def test_only_the_containers_own_condition_says_that_they_were_never_ready(containers_ready, changed, never):
    """A readiness gate can hold Ready at False from the start."""
    pod = native_pod(status={"ready": containers_ready, "changed": changed})
    pod["status"]["conditions"][0] = {"type": "Ready", "status": "False", "lastTransitionTime": at(0)}
    assert never_ready(pod) is never
