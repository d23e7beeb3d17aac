"""Which nodes a pod may be scheduled to, by its nodeSelector, required node affinity and tolerations."""

from typing import NamedTuple, Self

import orjson

from webhook.kube.objects import Object, Strings, dig
from webhook.kube.types import Pod

NODE_NAME = "metadata.name"  # the one field that a term can match. Give it with a node's labels.
_REQUIRED = "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Placement(NamedTuple):
    terms: list[list[Object]]  # every test of one term must hold
    tolerations: list[Object]

    @classmethod
    def of(cls, pod: Pod) -> Self:
        """It takes a pod from a file too, where any field may be malformed."""
        selector = dig(pod, "spec", "nodeSelector")
        pairs = selector.items() if isinstance(selector, dict) else ()
        selected = [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
        terms = [
            _objects(term.get("matchExpressions")) + _objects(term.get("matchFields"))
            for term in _objects(dig(pod, *_REQUIRED))
        ]
        narrowed = [selected + tests for tests in terms if tests]  # an empty term matches no node
        return cls(narrowed if terms else [selected], _objects(dig(pod, "spec", "tolerations")))

    def fingerprint(self) -> bytes:
        return orjson.dumps([self.terms, self.tolerations])

    def keys(self) -> tuple[str, ...]:
        return tuple(sorted({test["key"] for tests in self.terms for test in tests}))

    def allows(self, labels: Strings, taints: tuple[Taint, ...]) -> bool:
        tolerated = all(any(_tolerates(each, taint) for each in self.tolerations) for taint in taints)
        return tolerated and any(all(_holds(test, labels) for test in tests) for tests in self.terms)

    def fixes(self, key: str) -> bool:
        """Whether it names one value for this label."""
        values: set[str] = set()
        for tests in self.terms:
            lists = [test.get("values") for test in tests if (test.get("key"), test.get("operator")) == (key, "In")]
            if not lists or not all(isinstance(each, list) for each in lists):
                return False
            values |= set.intersection(*({str(value) for value in each or ()} for each in lists))
        return len(values) == 1


def barring_taints(node: Object) -> tuple[Taint, ...]:
    """Those that keep new pods off. A cordon counts even before Kubernetes has added its taint."""
    taints = {Taint(each["key"], each.get("value", ""), each["effect"]) for each in dig(node, "spec", "taints") or ()}
    if dig(node, "spec", "unschedulable"):
        taints.add(Taint("node.kubernetes.io/unschedulable", "", "NoSchedule"))
    return tuple(sorted(each for each in taints if each.effect != "PreferNoSchedule"))


def _objects(value: object) -> list[Object]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _tolerates(toleration: Object, taint: Taint) -> bool:
    if toleration.get("effect", "") not in ("", taint.effect) or toleration.get("key", "") not in ("", taint.key):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.value


def _holds(test: Object, labels: Strings) -> bool:
    value, values = labels.get(test["key"]), test.get("values") or []
    match test["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    try:
        [bound] = values
        difference = int(value or "") - int(bound)
    except ValueError:
        return False
    return difference > 0 if test["operator"] == "Gt" else difference < 0
