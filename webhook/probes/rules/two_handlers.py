"""The command that lets a migrated file be applied over a live workload that still has its exec probes."""

import shlex
from typing import Any

import orjson

from webhook.kube.objects import FieldPath, Object
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import Verdict


def patch_command(workload: Object, namespace: str, template: FieldPath, verdicts: list[Verdict]) -> str:
    """Empty if no probe has two handlers. Unlike `kubectl replace`, it leaves all other fields as they are."""
    lists: dict[str, dict[str, Object]] = {}
    for verdict in verdicts:
        if verdict.reason is Reason.TWO_HANDLERS:
            container = lists.setdefault(str(verdict.path[1]), {}).setdefault(verdict.name, {"name": verdict.name})
            container[verdict.kind] = {"exec": None, "grpc": {k: v for k, v in verdict.probe["grpc"].items() if v}}
    if not lists:
        return ""
    patch: Any = {"spec": {field: list(containers.values()) for field, containers in lists.items()}}
    for step in reversed(template):
        patch = {step: patch}
    name = f"{workload['kind'].lower()}/{workload['metadata']['name']}"
    return shlex.join(["kubectl", "patch", "-n", namespace, name, "-p", orjson.dumps(patch).decode()])
