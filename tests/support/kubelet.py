"""Writing the status that a kubelet would."""

import time
from datetime import UTC, datetime

from tests.objects import first_container
from webhook.kube.client.paths import pod_path


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def report(space, pod, *, ready, since=0, ip="127.0.0.1"):
    """The pod started 100 s ago, and has been ready, or not, for `since` seconds."""
    condition = {"status": str(ready), "lastTransitionTime": ago(since)}
    container = {"name": "app", "image": first_container(pod)["image"], "imageID": "", "restartCount": 0}
    container |= {"ready": ready, "started": True, "state": {"running": {"startedAt": ago(100)}}}
    status = {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "startTime": ago(100)}
    status["conditions"] = [{"type": kind, **condition} for kind in ("Ready", "ContainersReady")]
    space.cluster.merge(pod_path(pod) + "/status", {"status": status | {"containerStatuses": [container]}})


def stall(space, pod):
    report(space, pod, ready=False, since=100)
