import pytest

from tests.objects import PLAIN, admitted, make_pod, make_view
from webhook import names
from webhook.audit.formats import html
from webhook.audit.report import Report
from webhook.audit.rules import check
from webhook.audit.rules.rejections import DeniedController
from webhook.core.checks.events import Denial, Events, StepBack
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rules.parts import Part
from webhook.kube.objects import seconds
from webhook.kube.workloads import Owner
from webhook.probes.audit.failures import stalled_probe
from webhook.probes.audit.migration import grpc_probe
from webhook.probes.rules.evidence import Evidence, Observation, Reachability, subject_of
from webhook.reports.finding import Finding, Result

KEEP = {names.PROBES: "keep"}
BEFORE, DENIED, AFTER = (f"2020-01-01T00:00:{second}Z" for second in (10, 20, 30))


def judged(result, labels, **metadata):
    pod = make_pod(**metadata)
    subject = subject_of("shop", pod, pod["spec"]["containers"][0], 50051, make_view().config)
    evidence = Evidence([Observation(subject, result, 0, 0)])
    [assessment] = check(AuditedPod(pod, make_view(evidence=evidence, labels=labels)))
    return assessment


@pytest.mark.parametrize("result", [Reachability.UNREACHABLE, Reachability.STALLED])
def test_mode_keep_shows_bad_evidence_and_a_pods_own_keep_settles_it(result):
    found = judged(result, KEEP)
    assert (found.result, found.code) == (Result.WARN, result.value)
    found = judged(result, KEEP, annotations=KEEP)
    assert (found.result, found.code) == (Result.SKIP, "opted-out")


def test_a_lack_of_proof_is_not_said_twice():
    verified = {names.PROBES: "verified"}
    assert "unverified" not in judged(Reachability.UNREACHABLE, verified).cause
    for pod, also in (make_pod(command=[*PLAIN, "-tls"]), False), (make_pod(container={"ports": []}), True):
        [assessment] = check(AuditedPod(pod, make_view(labels=verified)))
        assert ("also unverified" in assessment.cause) == also


def test_mode_keep_with_proof_points_to_verified():
    kept = judged(Reachability.PROVED, KEEP)
    assert (
        "proved" in kept.cause
        and f"shop {names.PROBES}=verified" in kept.next_step.command
        and kept.execs_per_minute == 6
    )
    assert judged(Reachability.PROVED, {names.PROBES: "verified"}).code == "migratable"


@pytest.mark.parametrize(
    ("quote", "template", "pod", "wanted", "want"),
    [
        ("no grpc", make_pod(), None, 1, ["pods-refused"]),
        ("no env", make_pod(), None, 1, ["pods-refused"]),
        ("no grpc", make_pod(), admitted(make_pod(creationTimestamp=BEFORE)), 2, ["pods-refused"]),
        ("no grpc", make_pod(), None, 0, []),
        ("a probe is required", make_pod(command=None), None, 1, ["cause-unknown"]),
        ("no latest tag", make_pod(), None, 1, ["cause-unknown"]),
        ("no grpc", make_pod(annotations=KEEP | {names.TOPOLOGY: "skip"}), None, 1, []),
        (
            "rule 7",
            make_pod(),
            make_pod(creationTimestamp=AFTER),
            1,
            [],
        ),  # only podwright's own Event shows a step back
        ("rule 7", make_pod(), make_pod(creationTimestamp=BEFORE), 1, []),
        ("no grpc", make_pod(), admitted(make_pod(creationTimestamp=AFTER)), 1, []),
    ],
)
def test_whose_fault_a_refusal_is(quote, template, pod, wanted, want):
    denied = DeniedController(Denial(seconds(DENIED), seconds(DENIED), quote), [], make_view(), template, wanted)
    if pod:
        denied.add_pod(pod)
    assert [assessment.code for assessment in check(denied)] == want


@pytest.mark.parametrize("left_out", [Part.PROBES, Part.TOPOLOGY])
@pytest.mark.parametrize(("mend", "want"), [(dict, ["stepped-back"]), (admitted, [])])
def test_a_step_back_counts_until_the_newest_pod_is_whole(left_out, mend, want):
    denied = DeniedController(None, [StepBack(left_out, "rule 7")], make_view())
    denied.add_pod(mend(make_pod(creationTimestamp=AFTER)))
    assert [assessment.code for assessment in check(denied)] == want


@pytest.mark.parametrize(
    ("cause", "quote"),
    [
        ("is forbidden: exceeded quota: pods", None),
        ('failed: admission webhook "a.b" denied the request: no', 'admission webhook "a.b" denied the request: no'),
        ("is invalid: must specify a handler type", "must specify a handler type"),
    ],
)
def test_only_denials_count_and_the_pods_name_is_left_out(cause, quote):
    events = Events()
    message = f'Error creating: pods "grpc-1" {cause}'
    events.add({"reason": "FailedCreate", "message": message, "involvedObject": {"uid": "1"}, "firstTimestamp": DENIED})
    assert [denial.quote for denial in events.denials.values()] == ([quote] if quote else [])


def test_html_is_sorted_by_result_then_severity():
    rows = [("a", stalled_probe, Result.WARN), ("b", grpc_probe, Result.FAIL), ("c", stalled_probe, Result.FAIL)]
    page = html.render(
        Report([Finding(Owner("shop", "Pod", name), rule.assess(result, "", "")) for name, rule, result in rows])
    )
    assert page.index("Pod/c") < page.index("Pod/b") < page.index("Pod/a")
