import pytest

from tests.objects import admitted, first_container, make_pod, make_view, owned_by, zone_of
from tests.support.topology import BINDING, STORED_V1
from webhook import names
from webhook.config import Config
from webhook.core.rules.pod import apply_plan
from webhook.core.rules.scope import namespace_in_scope
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_of, labels_of
from webhook.kube.patch import Patch
from webhook.names import REGION, ROLE, ZONE
from webhook.topology.rules.binding import plan_binding
from webhook.topology.rules.ownership import UNREADABLE_OWNER, owner_spec
from webhook.topology.rules.plan import plan_topology
from webhook.topology.rules.record import read_record


def on_node(pod, facts, node="n1", owner=None):
    patch = Patch(pod)
    apply_plan(patch, plan_topology(pod, node, facts, Config(), owner=owner))
    return patch.result


@pytest.mark.parametrize(
    ("labels", "want"),
    [
        ({}, {ROLE: "worker"}),
        ({ZONE: "1", REGION: "", "secret": "x"}, {ZONE: "1", ROLE: "worker"}),
        ({ZONE: "", "failure-domain.beta.kubernetes.io/zone": "old"}, {ZONE: "old", ROLE: "worker"}),
        ({"failure-domain.beta.kubernetes.io/zone": "old"}, {ZONE: "old", ROLE: "worker"}),
        ({"node-role.kubernetes.io/controlplane": "false"}, {ROLE: "control-plane"}),
        ({"kubernetes.io/role": "master"}, {ROLE: "control-plane"}),
        ({"kubernetes.io/role": "node"}, {ROLE: "worker"}),
    ],
)
def test_default_facts(labels, want):
    assert Config().facts_of(labels) == want


def test_custom_facts_and_variables():
    facts = {
        ZONE: {"env": "ZONE"},
        REGION: {"env": ""},
        ROLE: {"enabled": False},
        "example.com/rack": {"from": ["a", "b"], "default": "none"},
        "example.com/spot": {"present": "capacity=spot", "env": "SPOT"},
    }
    config = Config.model_validate({"facts": facts})
    assert [entry["name"] for entry in config.env] == ["ZONE", "SPOT"]
    assert config.facts_of({}) == {"example.com/rack": "none", "example.com/spot": "false"}
    assert config.facts_of({"b": "7", "capacity": "spot"}) == {"example.com/rack": "7", "example.com/spot": "true"}


@pytest.mark.parametrize(
    ("mode", "name", "label", "want"),
    [
        ("opt-in", "shop", None, False),
        ("opt-in", "kube-system", "true", True),
        ("opt-in", "own", "true", False),
        ("all", "shop", None, True),
        ("all", "shop", "false", False),
        ("all", "kube-system", "true", False),
        ("all", "own", None, False),
    ],
)
def test_scope(mode, name, label, want):
    namespace = {"metadata": {"name": name, "labels": {names.ENABLED: label} if label else {}}}
    assert namespace_in_scope(namespace, Config(namespaces=mode), "own") is want


def test_env_goes_first_and_spares_the_authors():
    own = [{"name": "URL", "value": "$(K8S_NODE_ZONE)"}, {"name": "K8S_NODE_ROLE", "value": "mine"}]
    env = first_container(admitted(make_pod(container={"env": own})))["env"]
    assert [entry["name"] for entry in env[:2]] == ["K8S_NODE_ZONE", "K8S_NODE_REGION"]
    assert env[2:] == own


def test_the_version_1_record_is_written_and_followed():
    pod = on_node(make_pod(), {ZONE: "a"})
    assert annotations_of(pod)[names.TOPOLOGY_RECORD] == STORED_V1
    assert zone_of(on_node(pod, {ZONE: "b"})) == "b"
    gone = on_node(pod, {})
    assert ZONE not in labels_of(gone) and ZONE not in annotations_of(gone)


def test_a_label_that_someone_changed_becomes_theirs():
    pod = on_node(make_pod(), {ZONE: "a"})
    pod["metadata"]["labels"][ZONE] = "mine"
    result = on_node(pod, {ZONE: "b"})
    assert (zone_of(result), annotations_of(result)[ZONE]) == ("mine", "b")


@pytest.mark.parametrize("node", ["n1", "n2", ""])
def test_labels_from_a_copied_template_are_the_authors(node):
    pod = on_node(make_pod(ownerReferences=owned_by("old")), {ZONE: "a"})
    pod["metadata"]["ownerReferences"] = owned_by("new")
    facts = {ZONE: "b"} if node else None
    result = on_node(on_node(pod, facts, node), facts, node)
    assert labels_of(result) == labels_of(pod)
    assert annotations_of(result).get(ZONE) == ("b" if node else None)


@pytest.mark.parametrize("record", ["", "[]", "{", '{"version":2}', '{"version":1,"annotations":5}'])
def test_a_damaged_record_makes_labels_the_authors(record):
    pod = make_pod(labels={ZONE: "a"}, annotations={names.TOPOLOGY_RECORD: record})
    assert zone_of(on_node(pod, {ZONE: "b"})) == "a"


def test_a_binding_for_an_unknown_pod_gets_annotations_that_can_be_taken_back():
    plan = plan_binding(BINDING, None, {ZONE: "a"}, Config())
    assert not plan.labels and plan.annotations[ZONE] == "a"
    for own in {names.TOPOLOGY: "skip"}, {"big": "x" * (ANNOTATION_LIMIT - 10)}:
        assert annotations_of(on_node(make_pod(annotations=own | plan.annotations), {ZONE: "a"})) == own


def test_a_binding_leaves_a_stale_copy_unmarked_for_the_controller():
    stale = on_node(make_pod(), {ZONE: "old", REGION: "old"}, "n0")
    plan = plan_binding(BINDING, stale, {ZONE: "a"}, Config())
    assert (plan.labels, plan.annotations) == ({}, {ZONE: "a"})


def test_skip_means_nothing_at_all():
    pod = make_pod(command=None, annotations={names.TOPOLOGY: "anything", ZONE: "mine"}, spec={"nodeName": "n1"})
    assert admitted(pod, make_view(), {ZONE: "a"}) == pod


def test_the_record_notes_when_a_fact_came_or_went_after_the_bind():
    def later(pod, facts, now):
        patch = Patch(pod)
        apply_plan(patch, plan_topology(pod, "n1", facts, Config(), now))
        return patch.result

    pod = later(on_node(make_pod(), {ZONE: "a", ROLE: "worker"}), {REGION: "r", ROLE: "worker"}, 5)
    assert read_record(pod).arrived == {ZONE: 5, REGION: 5}
    assert later(pod, {REGION: "r", ROLE: "worker"}, 9) == pod


@pytest.mark.parametrize(
    ("fact", "want"), [({}, ""), ({"default": "none"}, "none"), ({"from": ["marker", "b"]}, "7"), ({"from": "x"}, None)]
)
def test_an_empty_label_gives_way_but_a_marker_is_copied(fact, want):
    config = Config.model_validate({"facts": {"marker": fact}})
    assert config.facts_of({"marker": "", "b": "7"}).get("marker") == want


def selecting(*tests, **template_labels):
    spec = {"selector": {"matchExpressions": list(tests)}, "template": {"metadata": {"labels": template_labels}}}
    return owner_spec({"spec": spec})


@pytest.mark.parametrize(
    ("owner", "want"),
    [
        (selecting({"key": ZONE, "operator": "DoesNotExist"}), [None, None]),
        (selecting({"key": ZONE, "operator": "NotIn", "values": ["a"]}), [None, "b"]),
        (selecting({"key": ZONE, "operator": "NotIn", "values": ["b"]}), ["a", None]),
        (selecting({"key": "other", "operator": "DoesNotExist"}), ["a", "b"]),
        (UNREADABLE_OWNER, [None, None]),
    ],
)
def test_no_label_takes_a_pod_out_of_its_selector(owner, want):
    first = on_node(make_pod(ownerReferences=owned_by("a")), {ZONE: "a"}, owner=owner)
    moved = on_node(first, {ZONE: "b"}, owner=owner)
    assert ([zone_of(first), zone_of(moved)], annotations_of(moved)[ZONE]) == (want, "b")


@pytest.mark.parametrize(
    ("manager", "value", "template", "follows"),
    [
        (None, "a", {}, True),
        (None, "a", {ZONE: "a"}, False),
        (None, "other", {}, False),
        ("kubectl-label", "a", {}, False),
        ("podwright", "frozen", {}, True),
    ],
)
def test_whose_an_unrecorded_label_is(manager, value, template, follows):
    managed = [{"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {f"f:{ZONE}": {}}}}}] if manager else []
    pod, owner = (
        make_pod(labels={ZONE: value}, managedFields=managed, ownerReferences=owned_by("a")),
        selecting(**template),
    )
    assert zone_of(on_node(on_node(pod, {ZONE: "a"}, owner=owner), {ZONE: "b"}, owner=owner)) == (
        "b" if follows else value
    )


@pytest.mark.parametrize(("own", "want"), [({}, '"a"'), ({ZONE: '"a"'}, "a")])
def test_a_fact_on_the_binding_stays_unless_it_only_repeats_the_pods(own, want):
    binding = BINDING | {"metadata": {"annotations": {ZONE: '"a"'}}}
    plan = plan_binding(binding, make_pod(annotations=own), {ZONE: "a"}, Config())
    bound = make_pod(annotations={ZONE: '"a"'} | plan.annotations)
    assert annotations_of(on_node(bound, {ZONE: "a"}))[ZONE] == want
