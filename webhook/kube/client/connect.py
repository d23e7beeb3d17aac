"""Finding the kubeconfig, and choosing the route that honours it."""

import logging
import os
import shutil
from pathlib import Path
from urllib.request import getproxies_environment

from webhook.kube.client.errors import ClusterError
from webhook.kube.client.kubeconfig import Context, is_loopback, read_context
from webhook.kube.client.route import Overrides, Route
from webhook.kube.client.via_kubectl import ViaKubectl

log = logging.getLogger(__name__)


def connect(
    kubeconfig: Path | str | None, context_name: str | None, overrides: Overrides, *, unattended: bool
) -> tuple[Route, Context | None]:
    """There is no context in a pod that has no kubeconfig."""
    given = str(kubeconfig or os.environ.get("KUBECONFIG") or "")
    listed = given or str(Path.home() / ".kube" / "config")
    # KUBECONFIG is a list. So is --kubeconfig, unless a file has that very name, colons and all.
    is_one_file = (kubeconfig or not given) and os.path.exists(Path(listed).expanduser())  # noqa: PTH110
    parts = [listed] if is_one_file else listed.split(os.pathsep)
    files = [file for part in parts if (file := Path(part).expanduser()).exists() and part]
    if not files and (given or context_name or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise ClusterError(f"no kubeconfig at {listed}: pass --kubeconfig or set KUBECONFIG")
    try:
        context = read_context(files, context_name) if files else None
        if overrides.groups and "as" not in overrides.applied_to(context.user.fields if context else {}):
            raise ClusterError("--as-group needs a user too, so pass --as")
        if context and _needs_kubectl(context):
            if os.name == "posix" and context.user.file.is_file() and (kubectl := shutil.which("kubectl")):  # no pipe
                route = ViaKubectl(kubectl, files, context, overrides, unattended=unattended)
                route.start()
                return route, context
            log.warning("warning: connecting without kubectl, so no login prompt is shown and OIDC is not refreshed")
        from webhook.kube.client.direct import Direct  # the official client is slow to import

        return Direct(context, overrides), context
    except ClusterError:
        raise
    except Exception as error:  # YAML, key and OS errors, from a file that may hold anything
        source = f"the kubeconfig {listed}" if files else "the pod's ServiceAccount"
        raise ClusterError(f"cannot use {source}: {' '.join(str(error).split())}") from error


def _needs_kubectl(context: Context) -> bool:
    may_be_proxied = "https" in getproxies_environment() and not is_loopback(context.cluster.fields["server"])
    return may_be_proxied or not context.is_static()
