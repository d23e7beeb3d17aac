"""Which selectors rely on a pod's zone label."""

import pytest

from webhook.names import ZONE
from webhook.topology.rules.label_uses import Purpose, uses_in_object

LABELS = {"app": "orders", ZONE: "a"}
BY_LABEL, BY_EXPRESSION = {"matchLabels": LABELS}, {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}
AMONG = {"app": "orders"}


@pytest.mark.parametrize(
    ("kind", "spec", "want"),
    [
        ("Service", {"selector": LABELS}, [(Purpose.SERVICE, AMONG)]),
        ("PodDisruptionBudget", {"selector": BY_EXPRESSION}, [(Purpose.POLICY, {})]),
        ("NetworkPolicy", {"ingress": [{"from": [{"podSelector": BY_LABEL}]}]}, [(Purpose.POLICY, AMONG)]),
        ("CiliumNetworkPolicy", {"toEndpoints": [{"matchLabels": {f"k8s:{ZONE}": "a"}}]}, [(Purpose.POLICY, {})]),
        ("Service", {"selector": AMONG}, []),
        ("NetworkPolicy", {"ingress": [{"from": [{"namespaceSelector": BY_LABEL}]}]}, []),
        ("PersistentVolumeClaim", {"selector": BY_LABEL}, []),
        ("NetworkPolicy", {"podSelector": {"matchLabels": [ZONE], "matchExpressions": 1}}, []),
    ],
)
def test_only_a_selector_of_pods_counts(kind, spec, want):
    assert [(use.purpose, use.among) for use in uses_in_object({"kind": kind, "spec": spec}, {ZONE})] == want
