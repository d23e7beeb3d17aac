from collections.abc import Iterator

from webhook.audit.finding import AuditedPod, Remark, Rule
from webhook.policy.probes.record import rewritten_probes
from webhook.policy.probes.timing import STALLED_FIX, is_stalled

RULE = Rule("stalled-probe", "high", "A probe that podwright rewrote should pass within its failure budget.")


def check(audited: AuditedPod) -> Iterator[Remark]:
    for found in rewritten_probes(audited.pod) if audited.now else ():
        if is_stalled(audited.pod, found, audited.now):
            message = "the rewritten probe used up its failure budget without ever passing"
            yield Remark(RULE, "warn", "never-passed", message, STALLED_FIX, found.container["name"], found.kind)
