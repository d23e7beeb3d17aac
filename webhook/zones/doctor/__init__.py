"""What `doctor` checks of zone routing, per-zone Services and the meter.

The first two fail quietly: traffic still arrives, but crosses zones. So their checks run the audit's rules on the
live Services, and then send dry runs to see what the API server and its webhooks really do.
"""

from webhook.core.checks.examination import Check
from webhook.zones.doctor import meter, old_hints, zone_routing, zone_services

CHECKS = (
    Check("routing", zone_routing.check, needs_own_version=True),
    Check("hints", old_hints.check, needs_install=False),
    Check("zones", zone_services.check),
    Check("meter", meter.check),
)
