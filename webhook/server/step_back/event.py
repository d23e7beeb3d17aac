"""Telling a workload's owners that podwright has stepped back, and why."""

import logging

from webhook.core.rules.parts import Part, dump_parts, in_words
from webhook.kube import events
from webhook.kube.client.cluster import Cluster
from webhook.kube.objects import controller_of
from webhook.kube.types import Pod
from webhook.metrics import REFUSED_PODS
from webhook.names import LEFT_OUT, STEPPED_BACK

log = logging.getLogger(__name__)

_SUSPICION = "A dry run is accepted, so the policy may go by the pod's name or by who creates it."


def announce(cluster: Cluster, pod: Pod, without: Part, refusal: str) -> None:
    owner, namespace = controller_of(pod), pod["metadata"]["namespace"]
    cause = f"The refusal: {refusal}" if refusal else _SUSPICION
    message = f"Pods were refused, so podwright left out {in_words(without)}. {cause}"
    log.info("stepped back", extra={"namespace": namespace, "controller": owner["name"], "cause": message})
    controller = {"metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}}
    kind, version, topic, left_out = owner["kind"], owner["apiVersion"], str(without.value), dump_parts(without)
    if events.record(
        cluster, kind, controller, STEPPED_BACK, message, topic, api_version=version, annotations={LEFT_OUT: left_out}
    ):
        REFUSED_PODS.inc()
