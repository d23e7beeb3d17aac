"""The audit's rules on Services that keep traffic in its zone.

`guarded` judges the Services for which podwright writes the hints, with the help of `gain`, and `per_zone` those of
which it makes a copy for each zone. `balance` asks whether the pods behind a Service are even over the zones. These
rules need a namespace's Services and pods together, so each looks at counts that the audit fills while the pods stream
past.

A new rule is a function with `@rule`, an entry in RULES, and a section in docs/reference/audit.md.
"""

from webhook.zones.audit.balance import zone_balance
from webhook.zones.audit.guarded import zone_routing
from webhook.zones.audit.per_zone import zone_services

RULES = (zone_routing, zone_services, zone_balance)
