"""Record a release: `python -m tests.released.capture COMMIT`.

The release's code runs only in other processes. It is driven through its command line and the API server.
"""

import json
import os
import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.released import command_line, live, surface
from tests.released.history import check_out
from webhook.core.install.find import stored_config
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import free_port, wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path


def stored(obj):
    """Without what only Kubernetes reads."""
    del obj["metadata"]["managedFields"]
    return {key: value for key, value in obj.items() if key != "status"}


def stored_evidence(install):
    """With a second result, from a pod on whose port nothing listens."""
    pod = live.probed_pod("closed", free_port())
    pod["spec"]["containers"][0]["readinessProbe"] |= {"periodSeconds": 1, "failureThreshold": 1}
    namespace = path("namespaces", name=live.NAMESPACE)
    install.plane.cluster.merge(namespace, {"metadata": {"labels": {"podwright.dev/probes": "verified"}}})

    def kept():
        return "exec" in json.dumps(install.plane.cluster.send("POST", live.PODS, {"dryRun": "All"}, pod)["spec"])

    wait_for("the mode", kept)
    install.plane.mark_running(install.plane.cluster.send("POST", live.PODS, body=pod), "127.0.0.1")
    wait_for("the refusal", lambda: "unreachable" in json.dumps(live.evidence(install)), 180)
    config_map = live.evidence(install)
    return {"metadata": {"name": config_map["metadata"]["name"]}, "data": config_map["data"]}


def stored_secret(install):
    """In the midst of a renewal, when it has every key. Of keys and certificates, only the PEM labels are kept."""
    cluster, url = install.plane.cluster, path("secrets", "podwright-system", "podwright-tls")
    install.shut_down()
    command = install.serve_command(free_port(), free_port())
    command = [each for each in command if not each.startswith("--cert-dir")]
    install.plane.run("self-managed", [*command, "--self-managed-tls"])

    def has(key):
        return key in ((cluster.find(url) or {}).get("data") or {})

    wait_for("a certificate", lambda: has("tls.crt"))
    cluster.merge(url, {"metadata": {"annotations": {"podwright.dev/rotate": "now"}}})
    wait_for("a renewal", lambda: has("since"))
    data = {key: b64decode(value).decode() for key, value in cluster.get(url)["data"].items()}
    return {key: re.findall(r"-----BEGIN (.*)-----", text) or text for key, text in data.items()}


def record(checkout, folder):
    listed = subprocess.run([sys.executable, command_line.__file__], capture_output=True, text=True, check=True)
    schema = surface.chart_schema(checkout)
    lines = {
        "commands": listed.stdout.splitlines(),
        "config_keys": surface.schema_keys(schema["properties"]["config"], schema, "config"),
        **{kind.__name__: kind(checkout) for kind in surface.OF_FILES},
        **{kind.__name__: kind() for kind in surface.OF_RUNS},
    }
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        install = live.start(plane, checkout)
        lines |= {kind.__name__: kind(install) for kind in live.KINDS}
        samples = {
            "late pod": stored(plane.cluster.get(f"{live.PODS}/old")),
            "rewritten pod": stored(plane.cluster.get(f"{live.PODS}/new")),
            **{name: stored(obj) for name, obj in live.zone_objects(plane.cluster).items()},
            "chart's config": stored_config(plane.cluster, "podwright-system"),
            "evidence": stored_evidence(install),
            "secret": stored_secret(install),
        }
    folder.mkdir(exist_ok=True)
    for name, found in lines.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(found)))
    (folder / "stored.json").write_text(json.dumps(samples, indent=2) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as checkout:
        os.environ.pop("PODWRIGHT_TEST_FORK", None)  # a fork would run today's code
        os.environ["PYTHONPATH"] = checkout
        record(check_out(sys.argv[1], Path(checkout)), Path(__file__).parent / sys.argv[1])
