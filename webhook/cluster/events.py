"""Telling a tenant something in an Event."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime

from webhook.cluster.client import Cluster
from webhook.cluster.errors import Conflict
from webhook.cluster.paths import path
from webhook.kube.objects import AnyObject
from webhook.kube.rbac import Permission

PERMISSION = Permission("events", "create")


def record(
    cluster: Cluster,
    kind: str,
    about: AnyObject,
    reason: str,
    message: str,
    topic: str = "",
    level: str = "Warning",
    api_version: str = "v1",
) -> bool:
    """Whether it is news. Its name follows from the object and topic, so the API server drops repeats."""
    metadata, now = about["metadata"], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    suffix = hashlib.sha256(f"{metadata['uid']}/{topic or reason}".encode()).hexdigest()[:16]
    subject = {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]}
    event = {
        "metadata": {"name": f"podwright.{suffix}"},
        "involvedObject": {"apiVersion": api_version, "kind": kind, **subject},
        "type": level,
        "reason": reason,
        "message": message[:1024],
        "source": {"component": "podwright"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with suppress(Conflict):
        cluster.send("POST", path("events", metadata["namespace"]), body=event)
        return True
    return False
