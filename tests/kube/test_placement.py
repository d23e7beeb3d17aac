import pytest

from webhook.kube.placement import NODE_NAME, Placement, barring_taints

LABELS = {"pool": "a", "cores": "8", NODE_NAME: "n1"}


def requiring(*terms, **spec):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return Placement.of({"spec": {"affinity": {"nodeAffinity": required}, **spec}})


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("placement", "want"),
    [
        (requiring(), True),
        (requiring({}), False),
        (requiring(term("pool", "In", "b"), term("pool", "Exists")), True),
        (requiring(term("pool", "Exists"), nodeSelector={"pool": "b"}), False),
        (requiring(term("absent", "NotIn", "a")), True),
        (requiring(term("pool", "DoesNotExist")), False),
        (requiring(term("cores", "Gt", "7")), True),
        (requiring(term("cores", "Lt", "8")), False),
        (requiring(term("pool", "Gt", "1")), False),
        (requiring(term(NODE_NAME, "In", "n1", part="matchFields")), True),
    ],
)
def test_selectors_and_affinity(placement, want):
    assert placement.allows(LABELS, ()) is want


@pytest.mark.parametrize(
    ("effect", "tolerations", "want"),
    [
        ("NoSchedule", [], False),
        ("NoExecute", [], False),
        ("PreferNoSchedule", [], True),
        ("NoSchedule", [{"operator": "Exists"}], True),
        ("NoSchedule", [{"key": "gpu", "value": "yes"}], True),
        ("NoSchedule", [{"key": "gpu", "value": "no"}], False),
        ("NoSchedule", [{"key": "other", "operator": "Exists"}], False),
        ("NoSchedule", [{"key": "gpu", "operator": "Exists", "effect": "NoExecute"}], False),
    ],
)
def test_tolerations(effect, tolerations, want):
    taints = barring_taints({"spec": {"taints": [{"key": "gpu", "value": "yes", "effect": effect}]}})
    assert requiring(tolerations=tolerations).allows(LABELS, taints) is want


@pytest.mark.parametrize("junk", ["text", 1, [1], {"matchExpressions": 1}, term("pool", "In", {"a": 1}, "b")])
def test_a_malformed_file_fixes_no_label(junk):
    assert not requiring(junk, nodeSelector=junk, tolerations=junk).fixes("pool")
