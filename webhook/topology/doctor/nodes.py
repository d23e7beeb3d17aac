"""Does every node have a zone, and every fact that some namespace requires?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import requires_topology
from webhook.kube.client.paths import path
from webhook.kube.objects import labels_of
from webhook.reports.diagnosis import Diagnosis, Grade, first_few


def check(exam: Examination) -> Diagnosis:
    config = exam.install.config
    nodes = {
        node["metadata"]["name"]: config.facts_of(labels_of(node))
        for node in exam.cluster.list(path("nodes"), metadata=True)
    }
    if blocked := [
        f"{name} ({', '.join(lacking)})" for name, facts in nodes.items() if (lacking := config.lacking(facts))
    ]:
        in_scope = filter(exam.install.in_scope, exam.active_namespaces)
        if requiring := [each["metadata"]["name"] for each in in_scope if requires_topology(each)]:
            message = f"pods of {first_few(requiring)} cannot start on nodes that lack a label: {first_few(blocked)}"
            return Diagnosis(Grade.FAIL, message, "kubectl label node NAME LABEL=VALUE")
    if names.ZONE not in config.facts:
        return Diagnosis(Grade.SKIP, "the zone is not among the facts")
    if zoneless := [name for name, facts in nodes.items() if names.ZONE not in facts]:
        return Diagnosis(Grade.WARN, f"no zone on {first_few(zoneless)}", f"kubectl label node NAME {names.ZONE}=ZONE")
    return Diagnosis(Grade.OK, "every node has a zone")
