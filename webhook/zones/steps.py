"""The commands that are still needed to guard a Service."""

import shlex
from collections.abc import Iterator

from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.types import Service
from webhook.policy import names
from webhook.policy.routing.settings import (
    GUARDED,
    OLD_TOPOLOGY_MODE,
    OUR_TOPOLOGY_MODE,
    TOPOLOGY_MODE,
    NamedClients,
    asks_for_routing,
    named_clients,
)
from webhook.policy.scope import is_excluded, is_reserved, namespace_in_scope, opt_in_labels
from webhook.zones.estimate import FOLLOWS_ALL_HINTS_FROM_MINOR
from webhook.zones.model import ClusterZones, Stage, Step


def annotations_in_the_way(service: Service) -> list[str]:
    annotations = annotations_of(service)
    return [
        key for key in (OLD_TOPOLOGY_MODE, TOPOLOGY_MODE) if annotations.get(key, "") not in ("", OUR_TOPOLOGY_MODE)
    ]


def may_be_guarded(service: Service, cluster_zones: ClusterZones) -> bool:
    """False if anything that the user may read speaks against it. podwright's mark on a slice outlives podwright."""
    setup, namespace = cluster_zones.setup, cluster_zones.namespaces.get(service["metadata"]["namespace"])
    is_on = setup.is_installed is None or setup.config.zones.routing
    return is_on and (namespace is None or asks_for_routing(service, namespace))


def why_out_of_reach(service: Service, cluster_zones: ClusterZones) -> str:
    """Empty if a label can bring the Service's namespace into scope."""
    name, setup = service["metadata"]["namespace"], cluster_zones.setup
    if is_excluded({"metadata": {"name": name}}, setup.config):
        return "its namespace is in config.excludeNamespaces"
    is_ours = is_reserved({"metadata": {"name": name}}, setup.config, setup.namespace)
    return f"podwright never acts in the namespace {name}" if is_ours else ""


def steps_to_guard(service: Service, cluster_zones: ClusterZones) -> list[Step]:
    """For a Service that would gain. If nothing is missing, podwright should have guarded it already."""
    steps = [
        *_install(cluster_zones),
        *_annotations(service, cluster_zones),
        *_labels(service, cluster_zones),
    ]
    return steps or [Step(Stage.CHECK, "podwright doctor")]


def _install(cluster_zones: ClusterZones) -> Iterator[Step]:
    setup = cluster_zones.setup
    values = [] if setup.config.zones.routing else ["config.zones.routing=true"]
    if cluster_zones.max_load != setup.config.zones.max_load:
        values.append(f"config.zones.maxLoad={cluster_zones.max_load:g}")
    if not values:
        return
    verb, flag = ("install", "--create-namespace") if setup.is_installed is False else ("upgrade", "--reuse-values")
    words = ["helm", verb, names.INSTALL_NAME, "manifests/chart", "-n", setup.namespace, flag]
    words += [word for value in values for word in ("--set-json" if "maxLoad" in value else "--set", value)]
    remarks = {
        False: "   # and your image, as in docs/guides/install.md",
        None: "   # unless it is set already",
        True: "",
    }
    yield Step(Stage.INSTALL, shlex.join(words) + remarks[setup.is_installed])


def _annotations(service: Service, cluster_zones: ClusterZones) -> Iterator[Step]:
    question, home = cluster_zones.question, service["metadata"]["namespace"]
    changes: dict[str, str | None] = dict.fromkeys(annotations_in_the_way(service))
    is_old = cluster_zones.minor_version < FOLLOWS_ALL_HINTS_FROM_MINOR
    if is_old and annotations_of(service).get(TOPOLOGY_MODE) != OUR_TOPOLOGY_MODE:
        changes[TOPOLOGY_MODE] = OUR_TOPOLOGY_MODE
    wanted = NamedClients(question.clients_namespace or home, question.clients or "")
    if wanted.selector and wanted != named_clients(service):
        changes[names.CLIENTS] = wanted.selector
        if wanted.namespace != home or names.CLIENTS_NAMESPACE in annotations_of(service):
            changes[names.CLIENTS_NAMESPACE] = wanted.namespace
    if changes:
        words = [f"{key}-" if value is None else f"{key}={value}" for key, value in changes.items()]
        replaces = any(changes.get(key) for key in annotations_of(service))
        yield Step(Stage.SERVICE, _kubectl(["-n", home, "annotate", "service", _name(service), *words], replaces))


def _labels(service: Service, cluster_zones: ClusterZones) -> Iterator[Step]:
    home, setup, label = service["metadata"]["namespace"], cluster_zones.setup, f"{names.ZONE_ROUTING}={GUARDED}"
    known = cluster_zones.namespaces.get(home)
    namespace = known or {"metadata": {"name": home}}
    if not namespace_in_scope(namespace, setup.config, setup.namespace):
        words = ["label", "namespace", home, *opt_in_labels(namespace, setup.config)]
        yield Step(Stage.SCOPE, _kubectl(words, names.ENABLED in labels_of(namespace)))
    if asks_for_routing(service, namespace):
        return
    has_own = names.ZONE_ROUTING in labels_of(service)
    if has_own or cluster_zones.question.service or known is None:
        yield Step(Stage.LABEL, _kubectl(["-n", home, "label", "service", _name(service), label], has_own))
    else:
        words = ["label", "namespace", home, label]
        yield Step(Stage.LABEL, _kubectl(words, names.ZONE_ROUTING in labels_of(namespace)))


def _name(service: Service) -> str:
    return service["metadata"]["name"]


def _kubectl(words: list[str], overwrite: bool) -> str:
    return shlex.join(["kubectl", *words, *(["--overwrite"] if overwrite else [])])
