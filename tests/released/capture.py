"""Record a release: in tests/, run `CHECKOUT/.venv/bin/python -m released.capture NAME` with its checkout."""

import json
import re
import sys
from base64 import b64decode
from pathlib import Path

import yaml

from webhook.config import Config
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import free_port, wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path
from webhook.server.tls.secret import ManagedSecret

from . import live, surface


def stored_pod(pod):
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    return {"metadata": metadata, "spec": {key: pod["spec"][key] for key in ("nodeName", "containers")}}


def stored_for_zones(cluster):
    parent, child = cluster.get(path("services", live.ZONED, "orders")), live.managed_service(cluster)
    for service in parent, child:
        del service["metadata"]["managedFields"]
    return {"balanced pod": stored_pod(live.costly_pod(cluster)), "parent Service": parent, "managed Service": child}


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
    secret = ManagedSecret(cluster, "podwright-system")
    secret.read()
    cluster.merge(url, {"metadata": {"annotations": {"podwright.dev/rotate": "now"}}})
    secret.read()
    secret.read()
    data = {key: b64decode(value).decode() for key, value in cluster.get(url)["data"].items()}
    return {key: re.findall(r"-----BEGIN (.*)-----", text) or text for key, text in data.items()}


def stored_config():
    text = (surface.INPUTS / "config.yaml").read_text()
    return {"text": text, "meaning": Config.model_validate(yaml.safe_load(text)).model_dump(by_alias=True)}


def main(folder):
    lines = {kind.__name__: kind() for kind in surface.KINDS}
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        install = live.start(plane)
        lines |= {kind.__name__: kind(install) for kind in live.KINDS}
        stored = {
            "late pod": stored_pod(plane.cluster.get(f"{live.PODS}/old")),
            "rewritten pod": stored_pod(plane.cluster.get(f"{live.PODS}/new")),
            "evidence": stored_evidence(install),
            "secret": stored_secret(install),
            "config": stored_config(),
            **(stored_for_zones(plane.cluster) if live.HAS_ZONES else {}),
        }
    folder.mkdir(exist_ok=True)
    for name, found in lines.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(found)))
    (folder / "stored.json").write_text(json.dumps(stored, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1])
