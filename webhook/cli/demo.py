import shlex
import signal
from typing import Annotated

from typer import Option

from webhook.reports.terminal import emit, say


def demo(
    keep: Annotated[
        bool, Option("--keep", help="Leave the cluster up until Ctrl-C, and print its kubeconfig.")
    ] = False,
    kubernetes_version: Annotated[str | None, Option(help="A minor version, from 1.30. Default: 1.34.")] = None,
) -> None:
    """Show the whole job on a real local control plane."""
    from webhook.demo.binaries import control_plane_binaries
    from webhook.demo.control_plane import ControlPlane
    from webhook.demo.story import run_demo

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    binaries = control_plane_binaries(kubernetes_version)
    say("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler")
    with ControlPlane(binaries) as plane:
        emit(run_demo(plane, say))
        if keep:
            emit(f"\nexport KUBECONFIG={shlex.quote(str(plane.kubeconfig))} PATH={shlex.quote(str(binaries))}:$PATH\n")
            say("Paste that line into another terminal to look around. Ctrl-C stops the cluster.")
            signal.pause()
