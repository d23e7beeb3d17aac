"""A namespace that never opted in, with very many Services that ask for per-zone Services."""

import json
import time
from collections.abc import Iterator

from benchmarks import fixtures
from benchmarks.measure import peak_mib
from scripts.render_manifests import template
from tests.objects import make_service
from tests.support import Space
from tests.support.services import EVEN, deploy, set_ready, wait_until_serving
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.story import add_nodes

SERVICES = 20_000
CONFIG = json.dumps({"zones": {"services": True}})


def run() -> Iterator[str]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), unthrottled=True) as plane:
        add_nodes(plane)
        install = LocalInstall(plane, CONFIG, template("--set-json", f"config={CONFIG}").stdout).start()
        quiet = _fallback(install)
        outsider, service = Space(plane, {}), make_service(clusterIP="None", selector=None)
        annotations = {names.PER_ZONE: "fallback"}
        many = (service | {"metadata": {"name": f"s{index}", "annotations": annotations}} for index in range(SERVICES))
        fixtures.create_all(plane, outsider.url("services"), many)
        yield f"with no other Services: {quiet}"
        yield f"with {SERVICES:,} annotated Services outside the scope: {_fallback(install)}"
        install.process.kill()
        install.process.start()
        install.wait_until_working()
        yield f"the same after a restart: {_fallback(install)}"


def _fallback(install: LocalInstall) -> str:
    space = Space(install.plane)
    deploy(space, "fallback")
    wait_until_serving(space, EVEN, 300)
    began = time.monotonic()
    set_ready(space, "c", False)
    wait_until_serving(space, EVEN | {"app-eu-west-1c": set("ab")})
    return f"a zone falls back in {time.monotonic() - began:.2f} s; peak {peak_mib(install.process.child.pid):.0f} MiB"
