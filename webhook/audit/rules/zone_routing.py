"""Says why a Service that asks for zone routing does not get it, and which zones need more replicas."""

from collections import Counter
from collections.abc import Iterator

from webhook.audit.finding import Assessment, Result, Rule, Severity
from webhook.audit.guarded import GuardedNamespace, GuardedService
from webhook.policy import names
from webhook.policy.routing import settings
from webhook.policy.routing.layout import NO_ZONE, Counts
from webhook.policy.routing.shortage import cure_for_shortage, short_zones
from webhook.policy.scope import opt_in_labels


def _check(namespace: GuardedNamespace) -> Iterator[Assessment]:
    obstacle = _obstacle(namespace)
    for owner, value in namespace.labels.items():
        if value not in (settings.GUARDED, settings.OPTED_OUT):
            message = f"{names.ZONE_ROUTING} is {value!r}, which counts as none"
            yield Assessment(RULE, Result.WARN, "misspelt", message, "set it to guarded or none", about=owner)
        elif value == settings.GUARDED and obstacle:
            yield obstacle._replace(about=owner)
    if not obstacle:
        for service in namespace.services.values():
            for each in _check_service(service, namespace):
                yield each._replace(about=service.owner)


def _obstacle(namespace: GuardedNamespace) -> Assessment | None:
    if namespace.routing_is_off:
        message = "it asks for zone routing, which is off in podwright's config"
        return Assessment(RULE, Result.WARN, "routing-off", message, "set the chart value config.zones.routing=true")
    if namespace.in_scope is False:
        message = "it asks for zone routing, but the namespace is not in scope"
        labels = " ".join(opt_in_labels(namespace.view.namespace, namespace.view.config))
        fix = f"label the namespace {labels}, and keep it out of the config's excludeNamespaces"
        return Assessment(RULE, Result.WARN, "out-of-scope", message, fix)
    return None


def _check_service(service: GuardedService, namespace: GuardedNamespace) -> Iterator[Assessment]:
    if service.left_alone:
        # A label on the namespace does not mean that every Service there was meant.
        result = Result.WARN if service.owner in namespace.labels else Result.SKIP
        fix = f"change that, or label the Service {names.ZONE_ROUTING}=none"
        if "headless" in service.left_alone:
            fix = f"use per-zone Services instead: annotate it {names.PER_ZONE}=guarded"
        yield Assessment(RULE, result, "left-alone", f"it gets no zone routing: {service.left_alone}", fix)
        return
    if namespace.has_old_kube_proxy and not service.has_our_topology_mode:
        message = "kube-proxy before 1.31 ignores its hints"
        fix = f"annotate the Service {settings.TOPOLOGY_MODE}={settings.OUR_TOPOLOGY_MODE}"
        yield Assessment(RULE, Result.WARN, "old-kube-proxy", message, fix)
    if service.clients_problem:
        message = f"{service.clients_problem}, so its clients are taken to be spread like the nodes"
        yield Assessment(RULE, Result.WARN, "unreadable-clients", message, "correct the annotation")
    if NO_ZONE in service.servers:
        message = "it gets no hints while one of its pods is on a node that has no zone"
        yield Assessment(RULE, Result.WARN, "no-zone", message, f"give that node the label {names.ZONE}")
    elif service.clients and service.servers.total() > 1:  # one replica is a choice, not a shortage
        yield _balance(service.servers, service.clients, namespace.view.config.zones.max_load)


def _balance(servers: Counter[str], clients: Counts, max_load: float) -> Assessment:
    """Pods that are not ready count too, so a restart raises no warning."""
    short = short_zones(servers, clients, max_load)
    if not short:
        return Assessment(RULE, Result.PASS, "guarded", "every zone has enough servers for its clients")
    zone = short[0]
    share = clients[zone] / sum(clients.values())
    message = f"{zone} has {share:.0%} of the clients but {servers[zone]} of {servers.total()} servers"
    fix = cure_for_shortage(servers, clients, max_load)
    return Assessment(
        RULE, Result.WARN, "always-borrows", f"{message}, so some of its traffic always goes to other zones", fix
    )


RULE = Rule(
    id="zone-routing",
    severity=Severity.LOW,
    summary="A Service that asks for zone routing should get it, and have enough servers in each zone.",
    looks_at=(GuardedNamespace,),
    check=_check,
)
