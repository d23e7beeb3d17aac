"""All that `serve` needs, gathered from its parts. `make manifests` writes the chart's roles from this."""

from webhook.core import evidence, owners, view
from webhook.kube import address_family, events
from webhook.kube import election as lease
from webhook.server.leader import CONTROLLERS
from webhook.server.step_back import rehearser
from webhook.server.tls import secret
from webhook.zones.routing import stores as routing_stores

PERMISSIONS = (
    *view.PERMISSIONS,
    *routing_stores.PERMISSIONS,
    events.PERMISSION,
    *secret.PERMISSIONS,
    *address_family.PERMISSIONS,
    *lease.PERMISSIONS,
    *evidence.PERMISSIONS,
    *(permission for controller in CONTROLLERS for permission in controller.permissions),
    *rehearser.PERMISSIONS,
    *owners.PERMISSIONS,
)
