"""Finding the kubeconfig, and choosing the route that honours it."""

import logging
import os
import shutil
from pathlib import Path
from urllib.request import getproxies_environment

from webhook.cluster.errors import ClusterError
from webhook.cluster.kubeconfig import Context, is_loopback, read_context
from webhook.cluster.route import Route
from webhook.cluster.via_kubectl import ViaKubectl

log = logging.getLogger(__name__)


def connect(
    kubeconfig: Path | str | None, context_name: str | None, *, unattended: bool
) -> tuple[Route, Context | None]:
    """There is no context in a pod that has no kubeconfig."""
    given = str(kubeconfig or os.environ.get("KUBECONFIG") or "")
    listed = given or str(Path.home() / ".kube" / "config")
    files = [file for part in listed.split(os.pathsep) if (file := Path(part).expanduser()).exists() and part]
    if not files and (given or context_name or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise ClusterError(f"no kubeconfig at {listed}: pass --kubeconfig or set KUBECONFIG")
    try:
        context = read_context(files, context_name) if files else None
        if context and _needs_kubectl(context):
            if os.name == "posix" and context.user.file.is_file() and (kubectl := shutil.which("kubectl")):  # no pipe
                route = ViaKubectl(kubectl, os.pathsep.join(map(str, files)), context, unattended=unattended)
                route.start()
                return route, context
            log.warning("warning: connecting without kubectl, so no login prompt is shown and OIDC is not refreshed")
        from webhook.cluster.direct import Direct  # the official client is slow to import

        return Direct(context), context
    except ClusterError:
        raise
    except Exception as error:  # YAML, key and OS errors, from a file that may hold anything
        source = f"the kubeconfig {listed}" if files else "the pod's ServiceAccount"
        raise ClusterError(f"cannot use {source}: {' '.join(str(error).split())}") from error


def _needs_kubectl(context: Context) -> bool:
    may_be_proxied = "https" in getproxies_environment() and not is_loopback(context.cluster.fields["server"])
    return may_be_proxied or not context.is_static()
