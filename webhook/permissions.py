"""All that `serve` needs, gathered from its parts. `make manifests` writes the chart's roles from this."""

from webhook.admission import rehearser
from webhook.cluster import address_family, events, evidence, lease, owners, routing_cache, view
from webhook.controllers.leader import CONTROLLERS
from webhook.kube.rbac import Permission
from webhook.releases import Release
from webhook.tls import secret

PERMISSIONS = (
    *view.PERMISSIONS,
    *routing_cache.PERMISSIONS,
    events.PERMISSION,
    Permission("events", "list", since=Release.SECOND_0_1),  # replicas of 0.1.0 need it during an upgrade
    *secret.PERMISSIONS,
    *address_family.PERMISSIONS,
    *lease.PERMISSIONS,
    *evidence.PERMISSIONS,
    *(permission for controller in CONTROLLERS for permission in controller.permissions),
    *rehearser.PERMISSIONS,
    *owners.PERMISSIONS,
)
