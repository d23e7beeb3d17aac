"""Is the webhook called for pods and their bindings?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import requires_topology
from webhook.kube.objects import Object, dig
from webhook.reports.diagnosis import REINSTALL, Diagnosis, Grade, first_few

_CREATES = {"CREATE pods", "CREATE pods/binding", "CREATE bindings"}


def check(exam: Examination) -> Diagnosis:
    general = [webhook for webhook in exam.webhooks if not only_where_required(webhook)]
    if missing := sorted({*_CREATES, "UPDATE pods"} - _covered(general)):
        return Diagnosis(Grade.FAIL, f"no rule for {first_few(missing)}", REINSTALL)
    closed = [webhook for webhook in exam.webhooks if webhook["failurePolicy"] == "Fail"]
    if (missing := sorted(_CREATES - _covered(closed))) and any(map(requires_topology, exam.active_namespaces)):
        return Diagnosis(Grade.FAIL, f"a namespace requires topology, but {first_few(missing)} fails open", REINSTALL)
    return Diagnosis(Grade.OK, "it has rules for pods and their bindings")


def _covered(webhooks: list[Object]) -> set[str]:
    rules = [rule for webhook in webhooks for rule in webhook.get("rules") or ()]
    return {f"{verb} {resource}" for rule in rules for verb in rule["operations"] for resource in rule["resources"]}


def only_where_required(webhook: Object) -> bool:
    tests = dig(webhook, "namespaceSelector", "matchExpressions") or ()
    return any((test["key"], test["operator"]) == (names.TOPOLOGY, "In") for test in tests)
