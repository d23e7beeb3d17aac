"""The commands that are still needed to guard a Service."""

from collections.abc import Iterator

from webhook import names
from webhook.core.rules.scope import is_excluded, is_reserved, routing_in_scope
from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.types import Service
from webhook.zones.report.model import ClusterZones, ServiceTraffic, Setup, SetupCommand, SetupOrder
from webhook.zones.rules.settings import (
    GUARDED,
    OUR_TOPOLOGY_MODE,
    TOPOLOGY_MODE,
    asks_for_routing,
    other_topology_modes,
    read_settings,
)


def may_be_guarded(service: Service, cluster_zones: ClusterZones) -> bool:
    """False if anything that the user may read speaks against it. podwright's mark on a slice outlives podwright."""
    setup, namespace = cluster_zones.setup, cluster_zones.survey.namespaces.get(service["metadata"]["namespace"])
    is_on = setup.is_installed is None or setup.config.zones.routing
    return is_on and (namespace is None or asks_for_routing(service, namespace))


def is_left_out(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> bool:
    """By `zones.maxSlices`."""
    return traffic.routed.is_left_out and not traffic.left_alone and may_be_guarded(traffic.service, cluster_zones)


def why_out_of_reach(service: Service, cluster_zones: ClusterZones) -> str:
    """Empty if the routing label works in the Service's namespace."""
    namespace, setup = cluster_zones.namespace_of(service), cluster_zones.setup
    if routing_in_scope(namespace, setup.config, setup.namespace):
        return ""
    if is_excluded(namespace, setup.config):
        return "its namespace is in config.excludeNamespaces"
    if is_reserved(namespace, setup.config, setup.namespace):
        return f"podwright never acts in the namespace {namespace['metadata']['name']}"
    return f"its namespace has the label {names.ENABLED}=false"


def label_could_harm(traffic: ServiceTraffic) -> bool:
    """Whether a label on its namespace could make it worse, now or once it has more servers."""
    if traffic.left_alone or names.ZONE_ROUTING in labels_of(traffic.service):
        return False
    loses_its_zones = traffic.routed.settings.prefers_close and not traffic.routed.clients.are_known
    return bool(loses_its_zones or traffic.unread)


def steps_to_guard(traffic: ServiceTraffic, cluster_zones: ClusterZones, *, by_name: bool) -> list[SetupCommand]:
    """For a Service that would gain. If nothing is missing, podwright should have guarded it already."""
    steps = [
        *_install(cluster_zones),
        *_annotations(traffic, cluster_zones),
        *_labels(traffic, cluster_zones, by_name),
    ]
    return (
        steps
        if steps or is_left_out(traffic, cluster_zones)
        else [SetupCommand(SetupOrder.CHECK, ("podwright", "doctor"))]
    )


def _install(cluster_zones: ClusterZones) -> Iterator[SetupCommand]:
    setup = cluster_zones.setup
    values = [] if setup.config.zones.routing else ["--set", "config.zones.routing=true"]
    if cluster_zones.max_load != setup.config.zones.max_load:
        values += ["--set-json", f"config.zones.maxLoad={cluster_zones.max_load:g}"]
    if values:
        yield helm_command(setup, *values)


def helm_command(setup: Setup, *values: str) -> SetupCommand:
    verb, flag = ("install", "--create-namespace") if setup.is_installed is False else ("upgrade", "--reuse-values")
    words = "helm", verb, names.INSTALL_NAME, "manifests/chart", "-n", setup.namespace, flag, *values
    remarks = {False: "and your image, as in docs/guides/install.md", None: "unless it is set already", True: ""}
    return SetupCommand(SetupOrder.INSTALL, words, remark=remarks[setup.is_installed])


def _annotations(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[SetupCommand]:
    service, wanted = traffic.service, traffic.routed.settings.clients
    changes: dict[str, str | None] = dict.fromkeys(other_topology_modes(service))
    if cluster_zones.survey.proxies.needs_topology_mode(service):
        changes[TOPOLOGY_MODE] = OUR_TOPOLOGY_MODE
    if wanted and traffic.routed.clients.are_known and wanted != read_settings(service).clients:
        changes[names.CLIENTS] = wanted.selector
        if wanted.namespaces != (traffic.namespace,) or names.CLIENTS_NAMESPACE in annotations_of(service):
            changes[names.CLIENTS_NAMESPACE] = ",".join(wanted.namespaces)
    if changes:
        words = [f"{key}-" if value is None else f"{key}={value}" for key, value in changes.items()]
        replaces = any(changes.get(key) for key in annotations_of(service))
        yield _on_service(SetupOrder.SERVICE, "annotate", traffic, [*words, *_overwrite(replaces)])


def _labels(traffic: ServiceTraffic, cluster_zones: ClusterZones, by_name: bool) -> Iterator[SetupCommand]:
    namespace, label = cluster_zones.namespace_of(traffic.service), f"{names.ZONE_ROUTING}={GUARDED}"
    if asks_for_routing(traffic.service, namespace):
        return
    has_own = names.ZONE_ROUTING in labels_of(traffic.service)
    # With a name or --clients, the figures say nothing of what the label would do to its neighbours as they are.
    knows_neighbours = not cluster_zones.question.service and not cluster_zones.tried
    if by_name or has_own or not knows_neighbours or traffic.namespace not in cluster_zones.survey.namespaces:
        yield _on_service(SetupOrder.LABEL, "label", traffic, [label, *_overwrite(has_own)])
    else:
        overwrite = _overwrite(names.ZONE_ROUTING in labels_of(namespace))
        yield SetupCommand(SetupOrder.LABEL, ("kubectl", "label", "namespace", traffic.namespace, label, *overwrite))


def _on_service(stage: SetupOrder, verb: str, traffic: ServiceTraffic, arguments: list[str]) -> SetupCommand:
    return SetupCommand(stage, ("kubectl", "-n", traffic.namespace, verb, "service"), (traffic.name,), tuple(arguments))


def _overwrite(is_needed: bool) -> list[str]:
    return ["--overwrite"] if is_needed else []
