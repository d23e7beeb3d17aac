"""EndpointSlices as Kubernetes writes them, put through the webhook's rule. A pod's zone is its first letter."""

import jsonpatch

from webhook import names
from webhook.kube.objects import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME
from webhook.zones.rules.patches import hint_operations
from webhook.zones.rules.settings import NamedClients, Settings
from webhook.zones.rules.slices import read_slice

NAMED = Settings(clients=NamedClients(("shop",), "app=web"))
NO_NODES = {}.get


def pods(*counts):
    return [f"{zone}{at}" for zone, count in zip("abcd", counts, strict=False) for at in range(count)]


def make_slice(pod_names, name="app-1", record=None, ports=("grpc",), unready=(), own_hints=False):
    metadata = {"name": name, "labels": {SERVICE_NAME: "app", MANAGED_BY: KUBERNETES_CONTROLLER}}
    if record:
        metadata["annotations"] = {names.CLIENTS_RECORD: record}
    endpoints = [
        {"addresses": [pod], "zone": pod[0], "conditions": {"ready": pod not in unready}}
        | ({"hints": {"forZones": [{"name": pod[0]}]}} if own_hints else {})
        for pod in pod_names
    ]
    ports = [{"name": port} for port in ports]
    return {"metadata": metadata, "addressType": "IPv4", "ports": ports, "endpoints": endpoints}


def admitted(written, old, *others, settings=NAMED, max_load=1.5):
    others = [read_slice(each) for each in others]
    return jsonpatch.apply_patch(written, hint_operations(written, old, others, settings, NO_NODES, max_load))


def hints_in(*slices):
    """Of the ready servers, by their names."""
    return {server.address: server.hint for each in slices for server in read_slice(each).servers if server.ready}
