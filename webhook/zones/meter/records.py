"""Reading and writing traffic records. Each is a custom resource, so Kubernetes decides who may read it."""

import orjson
from pydantic import ValidationError

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAME, TRAFFIC_RECORDS
from webhook.zones.rules.measured import TrafficRecord

_PLURAL, _, _GROUP = TRAFFIC_RECORDS.partition(".")
API_VERSION = f"{_GROUP}/v1"


def read_records(cluster: Cluster, namespace: str | None) -> dict[str, TrafficRecord | None]:
    """By namespace, with None for one that this release cannot read. Raises NotFound unless the meter is installed."""
    records: dict[str, TrafficRecord | None] = {}
    query = {"fieldSelector": f"metadata.name={INSTALL_NAME}"}
    for stored in cluster.list(path(_PLURAL, namespace, version=API_VERSION), query):
        try:
            records[stored["metadata"]["namespace"]] = TrafficRecord.model_validate(stored.get("traffic"))
        except ValidationError:
            records[stored["metadata"]["namespace"]] = None
    return records


def write_record(cluster: Cluster, namespace: str, record: bytes) -> None:
    """It takes the JSON, which needs far less memory while it waits in a queue."""
    stored = {
        "apiVersion": API_VERSION,
        "kind": "TrafficRecord",
        "metadata": {"name": INSTALL_NAME},
        "traffic": orjson.Fragment(record),
    }
    cluster.apply(path(_PLURAL, namespace, INSTALL_NAME, version=API_VERSION), stored, force=True, timeout=10)
