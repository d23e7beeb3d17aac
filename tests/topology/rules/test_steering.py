"""The node affinity under `require`. tests/admission/test_steering.py has the real scheduler."""

import copy
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import admitted, make_pod, make_view, owned_by
from tests.support.affinity import DISK, GATED, NEEDS_RACK, OLD_RACK, OLD_ZONE, RACK, SSD, affinity
from webhook import names
from webhook.core.rules.parts import Part
from webhook.core.rules.pod import admit_pod
from webhook.core.rules.reapply import repair_reapplied
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_fit, annotations_of, dig, labels_of
from webhook.names import REGION, ZONE
from webhook.topology.rules.steering import MOST_TERMS, NODE_AFFINITY, PREFERRED, REQUIRED


def requiring(facts=None):
    """In a cluster where some nodes have only the deprecated labels."""
    view = make_view({"facts": facts or {}}, labels={names.TOPOLOGY: "require"})
    return replace(view, deprecated_labels=names.DEPRECATED)


def holds(test, labels):
    value = labels.get(test["key"])
    listed = value in test.get("values", ())
    return {"Exists": value is not None, "DoesNotExist": value is None, "In": listed, "NotIn": not listed}[
        test["operator"]
    ]


def matches(term, labels):
    tests = [*term.get("matchExpressions", ()), *term.get("matchFields", ())]
    return bool(tests) and all(holds(test, labels) for test in tests)


def fits(pod, labels):
    required = dig(pod, *NODE_AFFINITY, REQUIRED)
    selected = pod["spec"].get("nodeSelector", {}).items() <= labels.items()
    return selected and (required is None or any(matches(term, labels) for term in required["nodeSelectorTerms"]))


def score(pod, labels):
    preferred = dig(pod, *NODE_AFFINITY, PREFERRED) or ()
    return sum(each["weight"] for each in preferred if matches(each["preference"], labels))


keys = st.sampled_from([ZONE, OLD_ZONE, REGION, RACK, OLD_RACK, DISK])
values = st.sampled_from(["a", "b"])  # an empty label is left to the refusal of the Binding
tests = st.fixed_dictionaries({"key": keys, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
tests |= st.fixed_dictionaries(
    {"key": keys, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(values, min_size=1, max_size=2)}
)
by_name = st.just([{"key": "metadata.name", "operator": "In", "values": ["node"]}])
terms = st.fixed_dictionaries({}, optional={"matchExpressions": st.lists(tests, max_size=2), "matchFields": by_name})
preferences = st.lists(st.fixed_dictionaries({"weight": st.integers(2, 100), "preference": terms}), max_size=2)
specs = st.just({}) | st.builds(affinity, st.none() | st.lists(terms, min_size=1, max_size=3), preferences)
selectors = st.dictionaries(keys, values, max_size=1)
pods = st.builds(lambda spec, selector: make_pod(spec=spec | {"nodeSelector": selector}), specs, selectors)
nodes = st.lists(st.dictionaries(keys, values).map(lambda labels: labels | {"metadata.name": "node"}), min_size=8)
configs = st.sampled_from([{}, NEEDS_RACK, {REGION: {"required": True}, DISK: {"required": True}, **NEEDS_RACK}])


@given(pods, configs, nodes)
def test_a_pod_fits_and_prefers_what_its_author_chose_among_the_nodes_that_have_the_facts(pod, facts, nodes):
    view = requiring(facts)
    steered = admitted(pod, view)
    assert admit_pod(steered, view).patch.operations == []
    bonuses = set()
    for node in nodes:
        node = node | pod["spec"]["nodeSelector"]
        lacking = set(view.config.lacking(view.config.facts_of(node)))
        assert fits(steered, node) == (fits(pod, node) and not lacking & {ZONE, REGION})
        if lacking - {ZONE, REGION}:
            assert score(steered, node) == 0
        else:
            bonuses.add(score(steered, node) - score(pod, node))
    assert bonuses in (set(), {0}, {1})


@pytest.mark.parametrize(
    ("pod", "view", "without"),
    [
        (make_pod(), make_view(), Part(0)),
        (make_pod(), requiring(), Part.STEERING),
        (make_pod(), requiring(), Part.TOPOLOGY),
        (make_pod(spec={"nodeName": "node"}), requiring(), Part(0)),
        (make_pod(annotations={names.TOPOLOGY: "skip"}), requiring(), Part(0)),
        (make_pod(spec={"nodeSelector": {OLD_ZONE: "a"}}), requiring(), Part(0)),
        (make_pod(spec=affinity([{}])), requiring(), Part(0)),
        (make_pod(spec=affinity([])), requiring(), Part(0)),
        (
            make_pod(spec=affinity([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}])),
            requiring(),
            Part(0),
        ),
        (make_pod(), requiring({ZONE: {"required": False}}), Part(0)),
        (make_pod(), requiring({ZONE: {"default": "none"}, names.ROLE: {"required": True}}), Part(0)),
    ],
)
def test_what_is_not_steered(pod, view, without):
    assert admit_pod(pod, view, without=without).patch.result["spec"].get("affinity") == pod["spec"].get("affinity")


@pytest.mark.parametrize(
    "spec", [GATED, affinity([{"matchExpressions": [{"key": f"k{n}", "operator": "DoesNotExist"}]} for n in range(40)])]
)
def test_the_zone_is_only_preferred_behind_a_gate_or_with_too_many_terms(spec):
    pod = make_pod(spec=spec)
    steered = admitted(pod, requiring())
    assert dig(steered, *NODE_AFFINITY, REQUIRED) == dig(pod, *NODE_AFFINITY, REQUIRED)
    assert [score(steered, node) for node in ({}, {ZONE: "a"}, {ZONE: "a", OLD_ZONE: "a"})] == [0, 1, 1]
    assert admit_pod(steered, requiring()).patch.operations == []


def test_many_sources_do_not_multiply_without_bound():
    view = requiring({f"fact{n}": {"required": True, "from": [f"a{n}", f"b{n}", f"c{n}"]} for n in range(7)})
    steered = admitted(make_pod(spec=affinity(preferred=[{"weight": 5, "preference": SSD}])), view)
    assert len(dig(steered, *NODE_AFFINITY, PREFERRED)) <= 2 * MOST_TERMS
    assert admit_pod(steered, view).patch.operations == []


def test_a_copy_gains_only_what_is_newly_required():
    first, view = admitted(make_pod(spec=affinity([SSD])), requiring()), requiring({REGION: {"required": True}})
    assert admitted(first, view)["spec"] == admitted(make_pod(spec=affinity([SSD])), view)["spec"]


@given(pods, configs)
def test_an_apply_that_brings_the_authors_affinity_back_is_mended_but_an_edit_is_not(pod, facts):
    live = admitted(pod, requiring(facts))
    merged = copy.deepcopy(live)
    for field, value in (dig(pod, *NODE_AFFINITY) or {}).items():
        merged["spec"]["affinity"]["nodeAffinity"][field] = value
    assert repair_reapplied(merged, live).result == live
    merged["spec"] |= affinity([SSD], [{"weight": 1, "preference": SSD}])
    assert repair_reapplied(merged, live).operations == []


def test_only_a_pod_that_may_need_mending_is_marked_for_it():
    def marked(**pod):
        steered = admitted(make_pod(command=None, **pod), requiring())
        assert not fits(steered, {DISK: "ssd"}) and annotations_fit(annotations_of(steered), {})
        return names.MEND_ENV in labels_of(steered)

    own, operator = affinity([SSD]), [{"kind": "Cluster", "controller": True}]
    assert marked(spec=own) and marked(spec=own, ownerReferences=operator)
    assert not marked() and not marked(spec=own, ownerReferences=owned_by("a"))
    assert not marked(spec=own, annotations={"pad": "x" * (ANNOTATION_LIMIT - 10)})
