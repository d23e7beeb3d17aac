"""Why a probe is kept, in order of precedence, and what its owner can do."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

ReasonClass = Literal["choice", "impossible", "evidence", "unproven"]


@dataclass(frozen=True)
class Reason:
    kind: ReasonClass
    fix: str  # short enough for a kubectl warning


_VOUCH = "podwright.dev/probes: migrate"
REASONS = {
    "opted-out": Reason("choice", "remove keep to allow the rewrite"),
    "unknown-binary": Reason("impossible", "run the released tool directly"),
    "shell-logic": Reason("impossible", "move the logic into the health service"),
    "unresolved-variable": Reason("impossible", "use a literal value or a literal env entry"),
    "invalid-arguments": Reason("impossible", "correct the probe's arguments"),
    "transport-security": Reason("impossible", "serve health on a second, plaintext port"),
    "unix-socket": Reason("impossible", "serve health on a TCP port too"),
    "other-host": Reason("impossible", "probe this pod's own server"),
    "rpc-header": Reason("impossible", "let health checks pass without the header"),
    "unreachable": Reason("evidence", "listen on all addresses, not on loopback"),
    "request-options": Reason("unproven", f"drop the flag, or set {_VOUCH}"),
    "service-mesh": Reason("unproven", f"test it, then set {_VOUCH}"),
    "host-network": Reason("unproven", f"test it, then set {_VOUCH}"),
    "loopback-bind": Reason("unproven", "listen on all addresses, not on loopback"),
    "port-undeclared": Reason("unproven", "declare the port as a containerPort"),
    "unverified": Reason("unproven", "wait for proof from a Ready pod, then restart"),
}
_RANK = {reason: rank for rank, reason in enumerate(REASONS)}


class Objection(NamedTuple):
    reason: str
    detail: str


def in_order(objections: list[Objection]) -> list[Objection]:
    return sorted(objections, key=lambda objection: _RANK[objection.reason])
