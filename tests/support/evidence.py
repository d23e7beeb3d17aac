"""Running pods, and the evidence that they give."""

from datetime import UTC, datetime

from tests.objects import admitted, make_pod, make_view
from webhook.probes.rules.checks import checks_for
from webhook.probes.rules.evidence import NO_EVIDENCE
from webhook.probes.rules.verdict import judge_probes

NOW = 1_900_000_000
STORED_V1 = (
    '{"version":1,"observations":[["shop","app:1",50051,"be8a1bbaee025d5501a33340","proved",1900000000,1900000000]]}'
)


def at(seconds):
    return datetime.fromtimestamp(NOW + seconds, UTC).isoformat()


def running(pod, ready=True, changed=0, **status):
    conditions = [
        {"type": kind, "status": str(ready), "lastTransitionTime": at(changed)} for kind in ("Ready", "ContainersReady")
    ]
    container = {"name": "app", "ready": ready, "started": True, "state": {"running": {"startedAt": at(0)}}, **status}
    pod["metadata"] |= {"namespace": "shop", "uid": "1"}
    return pod | {
        "status": {"podIP": "10.0.0.1", "startTime": at(0), "conditions": conditions, "containerStatuses": [container]}
    }


def observed(*history):
    evidence = NO_EVIDENCE
    for age, (container, result) in enumerate(history):
        keep = make_view({"probes": {"mode": "keep"}})
        [check] = checks_for(running(admitted(make_pod(container=container), keep)), keep, NOW)
        evidence = evidence.adding({check.subject: result}, NOW + age)
    return evidence


def reason(evidence, container=None, namespace="shop", **pod):
    view = make_view({"probes": {"mode": "verified"}}, evidence, name=namespace)
    return judge_probes(make_pod(container=container, **pod), view)[0].reason
