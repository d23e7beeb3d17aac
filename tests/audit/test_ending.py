"""What `audit` says to a person: folded findings, whether to move to `verified`, and the next steps."""

import json
import shlex
from collections import Counter
from dataclasses import replace

import pytest

from tests.objects import PLAIN, first_container, make_pod, make_view, make_workload
from tests.support import ROOT, Space, is_labelled, podwright
from tests.support.evidence import observed
from tests.support.kubelet import report
from tests.support.terminal import on_terminal
from webhook import names
from webhook.audit.next_steps import MOST_STEPS, next_steps
from webhook.audit.report import Report
from webhook.audit.rules import RULES
from webhook.config import Config
from webhook.core.evidence import EvidenceStore
from webhook.core.install.find import Install
from webhook.kube.provenance import Provenance
from webhook.kube.workloads import Owner
from webhook.probes.audit.readiness import Readiness, evidence_obstacle
from webhook.probes.rules.evidence import Reachability, subject_of
from webhook.probes.rules.record import rewritten_probes
from webhook.reports.finding import Finding, Result
from webhook.reports.problem import NextStep

A, B = {"image": "a:1"}, {"image": "b:1"}
PROVED, UNREACHABLE, STALLED = Reachability


def vouched(container):
    pod = make_pod(container=container)
    pod["metadata"]["annotations"] = {names.PROBES: "migrate"}
    return pod


@pytest.mark.parametrize(
    ("history", "other", "answer"),
    [
        ([], make_pod(container=B), "Not yet. Servers: 0 proved, 0 unreachable, 2 still unknown."),
        ([(A, PROVED)], make_pod(container=B), "Yes. Servers: 1 proved, 0 unreachable, 1 still unknown. Only"),
        ([(A, PROVED), (B, UNREACHABLE)], make_pod(container=B), "Yes. Servers: 1 proved, 1 unreachable, 0 still"),
        ([(A, STALLED), (B, UNREACHABLE)], make_pod(container=B), "Not yet. Servers: 0 proved, 1 unreachable, 0 still"),
        ([(A, PROVED)], make_pod(container=B, command=[*PLAIN, "-tls"]), "Yes. Servers: 1 proved, 0 unreachable, 0 "),
        ([(A, PROVED)], vouched(B), "Not yet. Servers: 1 proved, 0 unreachable, 1 still unknown. The annotation"),
    ],
)
def test_servers_are_counted_once_and_by_their_evidence(history, other, answer):
    view, readiness = make_view({"probes": {"mode": "keep"}}, observed(*history), name="shop"), Readiness("shop")
    for pod in make_pod(container=A), make_pod(container=A), other:
        readiness.add_pod(pod, view)
    assert readiness.answer.startswith(answer)
    assert readiness.can_move == answer.startswith("Yes")


@pytest.mark.parametrize(
    ("install", "cause"),
    [
        (Install(evidence_readable=False), "you may not read the evidence"),
        (Install(evidence_problem="it is not JSON"), "it is not JSON"),
        (Install(is_absent=True), "not installed"),
        (Install(Config.model_validate({"probes": {"verify": False}})), "probes.verify is off"),
    ],
)
def test_without_sound_evidence_there_is_no_answer(install, cause):
    readiness = Readiness("shop", evidence_obstacle(install))
    readiness.add_pod(make_pod(container=A), make_view(None, observed((A, PROVED)), name="shop"))
    assert readiness.answer.startswith("Cannot tell")
    assert cause in readiness.answer
    assert not readiness.can_move


def finding(rule, result, reason, namespace="shop", **fields):
    [rule] = [each for each in RULES if each.id == rule]
    assessment = replace(rule.assess(Result(result), reason, ""), image="app:1", **fields)
    return Finding(Owner(namespace, "Deployment", "app", "apps/v1"), assessment)


MIGRATABLE, NO_ENV = finding("grpc-probe", "fail", "migratable"), finding("late-topology", "warn", "env-absent")
WRONG_VALUE, OPT_IN = finding("late-topology", "warn", "used-but-absent"), {"shop": ["podwright.dev/enabled=true"]}


@pytest.mark.parametrize(
    ("findings", "may_opt_in", "commands"),
    [
        ([], {}, []),
        ([MIGRATABLE], {}, []),
        (
            [MIGRATABLE],
            OPT_IN,
            ["podwright doctor -n shop", "kubectl label namespace shop podwright.dev/enabled=true --overwrite"],
        ),
        ([NO_ENV], {}, []),
        ([WRONG_VALUE], {}, ["kubectl rollout restart -n shop deployment/app"]),
        (
            [WRONG_VALUE, MIGRATABLE],
            {},
            ["kubectl label namespace shop podwright.dev/probes=verified", "kubectl rollout"],
        ),
        ([finding("grpc-probe", "pass", "rewritten")], {}, ["podwright migrate --verified -n shop"]),
        ([finding("grpc-probe", "pass", "native")], {}, ["podwright remove-binary . -A"]),
        (
            [
                finding(
                    "stalled-probe",
                    "fail",
                    "never-passed",
                    next_step=NextStep("replace it", "kubectl delete pod -n shop a"),
                )
            ],
            {},
            ["kubectl delete pod -n shop a"],
        ),
        (
            [finding("refused-pods", "fail", "pods-refused", namespace=f"team-{number}") for number in range(9)],
            {},
            ["podwright doctor -n team-"] * MOST_STEPS,
        ),
    ],
)
def test_each_step_aims_at_the_audited_cluster(findings, may_opt_in, commands):
    steps = next_steps(
        Report(
            findings,
            Counter(),
            Provenance("my cluster", "", None),
            connection_flags=["--context", "my cluster"],
            may_opt_in=may_opt_in,
        )
    )
    for given, start in zip((command for step in steps for command in step.commands), commands, strict=True):
        assert given.startswith(start)
        assert given.endswith(" --context 'my cluster'")


def test_an_operators_pods_are_named_before_the_opt_in():
    findings = [MIGRATABLE, finding("pod-owner", "warn", "operator")]
    first, *_ = next_steps(Report(findings, Counter(), Provenance("c", "", None), may_opt_in=OPT_IN))
    assert first.text.startswith("Before shop opts in, read the pod-owner warning on Deployment/app")


def test_following_the_steps_moves_a_namespace_to_verified(install):
    space = Space(install.plane, {})
    for name, container in ("proved", A), ("silent", B):
        space.create(make_workload(name, make_pod(container=container), replicas=1))
    pods = space.wait_for_pods(2, lambda pod: pod["spec"].get("nodeName"))
    for pod in pods:
        report(space, pod, ready=False)
    space.label({names.ENABLED: "true", names.PROBES: "keep"})
    space.wait_for_pods(2, is_labelled)
    [pod] = [each for each in pods if first_container(each)["image"] == A["image"]]
    server = subject_of(space.name, pod, first_container(pod), 50051, Config())
    EvidenceStore(space.cluster, names.INSTALL_NAMESPACE).record({server: PROVED})

    shown = on_terminal("audit", "-n", space.name, width=60, kubeconfig=space.plane.kubeconfig)
    assert shown.count("env-absent") == 1
    assert "Deployment/proved (app), Deployment/silent (app)" in " ".join(shown.split())
    assert "Yes. Servers: 1 proved, 0 unreachable, 1 still unknown." in " ".join(shown.split())
    ending = shown[shown.index("What to do next") :]
    assert max(map(len, ending.splitlines())) <= 60
    assert "Cannot tell: -l hides" in space.podwright("audit", "-l", "app=proved").stderr
    page = space.podwright("audit", "-o", "html").stdout
    assert page.index("1 still unknown") < page.index("kubectl rollout restart") < page.index("Migration progress")

    for line in ending.replace("\\\n", "").splitlines():
        if line.lstrip().startswith("kubectl"):
            space.plane.kubectl(*shlex.split(line)[1:])
    rewritten = [pod for pod in space.wait_for_pods(3) if list(rewritten_probes(pod))]
    assert [first_container(pod)["image"] for pod in rewritten] == [A["image"]]


def test_in_a_pipe_the_ending_goes_to_stderr():
    result = podwright("audit", "-f", "examples", "-n", "shop", cwd=ROOT)
    assert result.stdout.startswith("RESULT")
    assert result.stdout.endswith("exec processes per minute.\n")
    assert result.stderr.endswith("podwright migrate -f examples -n shop\n")
    assert not podwright("audit", "-f", "examples", "-o", "json", cwd=ROOT).stderr


@pytest.mark.parametrize(("command", "saves"), [(PLAIN, True), (None, False)])
def test_a_person_reads_of_a_saving_only_if_there_is_one(tmp_path, command, saves):
    (file := tmp_path / "pod.json").write_text(json.dumps(make_pod(command=command)))
    assert ("would save" in on_terminal("audit", "-f", file, width=200)) == saves
    assert ("would save" in podwright("audit", "-f", file, "-o", "html").stdout) == saves
    assert "would save" in podwright("audit", "-f", file).stdout
