"""The audit's rules on gRPC probes.

`migration` says whether each exec probe could be a native one, with the verdict that admission would reach.
`failures` finds native probes that cannot pass. `readiness` is no rule: it sums up, for a whole namespace, which
servers podwright has been able to reach on their pod's IP.

A new rule is a function with `@rule`, an entry in RULES, and a section in docs/reference/audit.md.
"""

from webhook.probes.audit.failures import stalled_probe, unreachable_probe
from webhook.probes.audit.migration import grpc_probe

RULES = (grpc_probe, stalled_probe, unreachable_probe)
