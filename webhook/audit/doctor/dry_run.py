"""Does a test pod come back changed? A webhook that fails open hides its faults from every other check."""

from webhook.core.checks.examination import Examination
from webhook.core.rehearsal.causes import own_refusal
from webhook.core.rehearsal.stand_in import dry_run_query
from webhook.core.rules.parts import NOTHING
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of
from webhook.names import TOPOLOGY_RECORD
from webhook.reports.diagnosis import Diagnosis, fail, not_checked, ok, skip

# The webhook drops this stale record under any config and probe mode. The rest passes Pod Security and quotas.
_RESOURCES = {"cpu": "10m", "memory": "16Mi"}
_CANARY = {
    "metadata": {"generateName": "podwright-doctor-", "annotations": {TOPOLOGY_RECORD: "canary"}},
    "spec": {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": "canary",
                "image": "podwright-canary:never-pulled",
                "resources": {"requests": _RESOURCES, "limits": _RESOURCES},
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    },
}


def check(exam: Examination) -> Diagnosis:
    fix = "mend the failures above; if there are none, let the control plane reach the pods' webhook port"
    diagnosis = skip("no test pod was sent, since no namespace is in scope")
    for namespace in _candidates(exam):
        try:
            if webhook_answers(exam.cluster, namespace):
                return ok(f"the webhook changed a test pod in {namespace}")
            return fail(f"a test pod in {namespace} came back unchanged", fix)
        except ApiError as error:
            if own_refusal(str(error)):
                return fail(str(error), fix)
            diagnosis = not_checked(error, "pass -n with a namespace that admits a test pod")
    return diagnosis


def _candidates(exam: Examination) -> list[str]:
    """The namespace of -n, unless its labels show that it is not in scope."""
    if exam.asked and (exam.examined_namespaces or "uid" not in exam.asked["metadata"]):
        return [exam.asked["metadata"]["name"]]
    return exam.namespaces_in_scope[:5]


def webhook_answers(cluster: Cluster, namespace: str) -> bool:
    created = cluster.send("POST", path("pods", namespace), dry_run_query(NOTHING), _CANARY)  # with no stepping back
    return TOPOLOGY_RECORD not in annotations_of(created)
