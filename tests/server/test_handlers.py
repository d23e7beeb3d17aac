"""What each kind of request is answered, and what the answer tells people, given what is known of the cluster."""

from collections import Counter
from dataclasses import dataclass, field

import jsonpatch
import pytest

from tests.objects import first_container, make_binding, make_pod, make_view, make_workload, owned_by
from webhook import names
from webhook.core.rehearsal.stand_in import dry_run_query
from webhook.core.review import NO_CHANGE
from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_of
from webhook.metrics import TALLY
from webhook.server.handlers import ROUTES, TOO_LARGE

FACTS = {names.ZONE: "a", names.REGION: "r"}
CONFIG = {"facts": {names.ZONE: {"required": True}}}
REQUIRE, SKIP = {names.TOPOLOGY: "require"}, {names.TOPOLOGY: "skip"}
ON_A_NODE = {"nodeName": "n"}
FULL = {"padding": "x" * (ANNOTATION_LIMIT - 10)}


@dataclass
class Known:
    """A ClusterReader that notes the questions which cost the API server something."""

    facts: dict | None = field(default_factory=FACTS.copy)
    pod: dict | None = None
    refused: Part = NOTHING
    asked_for_owner: bool = False
    offered: Part | None = None

    def node_facts(self, name):
        return self.facts

    def unscheduled_pod(self, namespace, name, uid):
        return self.pod

    def owner_of(self, pod, namespace):
        self.asked_for_owner = True

    def refused_on_binding(self, *_):
        return NOTHING

    def parts_to_leave_out(self, pod, namespace, parts, is_dry_run):
        self.offered = parts
        return self.refused & parts


def answer(obj, known=None, labels=None, config=None, **request):
    _, handler = ROUTES[obj["kind"].lower() + "s", "", "CREATE"]
    view = make_view(CONFIG | (config or {}), labels=labels or {})
    return handler({"object": obj, "namespace": "shop", **request}, view, known or Known())


def after(obj, *arguments, **options):
    return jsonpatch.apply_patch(obj, list(answer(obj, *arguments, **options).operations))


def controlled(**options):
    return make_pod(ownerReferences=owned_by("a"), **options)


def rehearsing(without):
    return {"dryRun": True, "options": dry_run_query(without)}


@pytest.mark.parametrize("pod", [make_pod(), None], ids=["pod known", "pod unknown"])
def test_a_binding_gets_the_facts_and_says_so(pod):
    assert annotations_of(after(make_binding("n"), Known(pod=pod)))[names.ZONE] == "a"
    assert f"{names.ZONE}=a" in answer(make_binding("n"), Known(pod=pod)).audit["facts"]


@pytest.mark.parametrize(
    ("binding", "pod", "options"),
    [
        (make_binding("n") | {"target": {"kind": "Cluster", "name": "n"}}, make_pod(), {}),
        (make_binding("n"), make_pod(), {"labels": SKIP}),
        (make_binding("n"), make_pod(annotations=SKIP), {"labels": REQUIRE}),
        (make_binding("n"), make_pod(), rehearsing(Part.TOPOLOGY)),
    ],
    ids=["not to a node", "namespace skips", "pod skips", "rehearsed without"],
)
def test_a_binding_that_is_left_alone(binding, pod, options):
    assert answer(binding, Known(pod=pod), **options) == NO_CHANGE


@pytest.mark.parametrize(
    ("pod", "labels", "read"), [(controlled(), True, True), (controlled(), False, False), (None, True, False)]
)
def test_a_binding_reads_the_owner_only_to_decide_on_labels(pod, labels, read):
    answer(make_binding("n"), known := Known(pod=pod), config={"topology": {"labels": labels}})
    assert known.asked_for_owner == read


@pytest.mark.parametrize("at_create", [False, True])
@pytest.mark.parametrize(
    ("facts", "annotations", "cause"),
    [(None, {}, "could not be read"), ({}, {}, f"lacks the label {names.ZONE}"), (FACTS, FULL, "no room")],
)
def test_missing_facts_are_noted_and_deny_a_pod_only_where_they_are_required(at_create, facts, annotations, cause):
    pod = make_pod(annotations=annotations, spec=ON_A_NODE)
    obj, known = pod if at_create else make_binding("n"), Known(facts, pod)
    assert cause in answer(obj, known, REQUIRE).denial.cause
    allowed = answer(obj, known)
    assert not allowed.denial
    assert names.ZONE in allowed.audit["facts-missing"] and "facts" not in allowed.audit


@pytest.mark.parametrize("pod", [make_pod(), make_pod(spec=ON_A_NODE, annotations=SKIP)], ids=["no node", "skips"])
def test_a_pod_that_needs_no_facts_now_is_not_denied(pod):
    assert not answer(pod, Known(facts=None), REQUIRE).denial


def test_a_fact_from_another_webhook_is_noted_as_yielded():
    binding = make_binding("n")
    binding["metadata"]["annotations"] = {names.ZONE: "theirs"}
    audit = answer(binding, Known(pod=make_pod())).audit
    assert audit["facts-yielded"] == names.ZONE and names.ZONE not in audit.get("facts", "")


def test_a_mirror_pod_is_left_alone():
    assert answer(make_pod(annotations={"kubernetes.io/config.mirror": "1"})) == NO_CHANGE


@pytest.mark.parametrize(
    ("pod", "options", "offered"),
    [
        (controlled(), {}, Part.PROBES | Part.TOPOLOGY),
        (controlled(command=None), {}, Part.TOPOLOGY),
        (controlled(annotations=SKIP), {}, Part.PROBES),
        (controlled(), {"labels": REQUIRE}, Part.PROBES | Part.STEERING),
        (controlled(), {"dryRun": True, "options": {"fieldManager": names.REHEARSAL}}, None),
        (controlled(container={"args": ["$(K8S_NODE_ZONE)"]}), {}, Part.PROBES),
        (controlled(command=None, annotations=SKIP), {}, None),
        (make_pod(), {}, Part.PROBES | Part.TOPOLOGY),
    ],
    ids=["all", "no probe", "skips", "required", "rehearsal", "uses a fact", "unchanged", "bare"],
)
def test_which_parts_may_be_left_out(pod, options, offered):
    answer(pod, known := Known(), **options)
    assert known.offered == offered


@pytest.mark.parametrize("refused", [NOTHING, Part.PROBES, Part.TOPOLOGY, Part.PROBES | Part.TOPOLOGY])
def test_what_is_refused_is_left_out_and_the_audit_log_says_so(refused):
    container = first_container(after(controlled(), Known(refused=refused)))
    audit = answer(controlled(), Known(refused=refused)).audit
    assert ("exec" in container["readinessProbe"]) == (Part.PROBES in refused)
    assert ("env" in container) == ("env" in audit) == ("stepped-back" not in audit) == (Part.TOPOLOGY not in refused)
    probe = {"app.readiness.refused": "kept"} if Part.PROBES in refused else {"app.readiness.migratable": "rewritten"}
    assert probe.items() <= audit.items()


@pytest.mark.parametrize(
    ("obj", "warning"),
    [
        (make_pod(), "podwright changed readinessProbe to grpc"),
        (make_pod(annotations=FULL), TOO_LARGE),
        (controlled(command=["grpc_health_probe", "-addr=other:50051"]), "readinessProbe kept (other-host)"),
        (make_workload(pod=make_pod(command=["grpc_health_probe", "-addr=other:50051"])), "kept (other-host)"),
        (controlled(), None),
        (make_pod(annotations={names.PROBES: "keep"}), None),
        (make_workload(), None),
    ],
)
def test_whoever_is_at_kubectl_is_warned_once_or_not_at_all(obj, warning):
    assert [warning in each for each in answer(obj).warnings] == ([True] if warning else [])


@pytest.mark.parametrize("obj", [make_pod(spec=ON_A_NODE), make_binding("n")], ids=["pod", "binding"])
def test_a_dry_run_is_not_counted(obj):
    before = Counter(TALLY)
    answer(obj, dryRun=True)
    assert Counter(TALLY) == before
    answer(obj)
    assert set((Counter(TALLY) - before).values()) == {1}
