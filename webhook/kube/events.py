"""Telling a tenant something in an Event."""

import hashlib
import logging
from datetime import UTC, datetime

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError, Conflict
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject
from webhook.kube.rbac import Permission

log = logging.getLogger(__name__)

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
    annotations: dict[str, str] | None = None,
) -> bool:
    """Whether it is news. Its name follows from the object and topic, so the API server drops repeats.

    A refusal, such as by a quota on Events, is only logged: it must not hold up the work that the Event is about.
    """
    metadata, now = about["metadata"], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    suffix = hashlib.sha256(f"{metadata['uid']}/{topic or reason}".encode()).hexdigest()[:16]
    subject = {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]}
    event = {
        "metadata": {"name": f"podwright.{suffix}", "annotations": annotations},
        "involvedObject": {"apiVersion": api_version, "kind": kind, **subject},
        "type": level,
        "reason": reason,
        "message": message[:1024],
        "source": {"component": "podwright"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        cluster.send("POST", path("events", metadata["namespace"]), body=event)
    except Conflict:
        return False
    except ApiError as error:
        log.warning("cannot write an Event", extra={"stage": "events", "reason": reason, "error": str(error)})
    return True
