"""Why a probe is kept, in order of precedence, and what its owner can do."""

from enum import StrEnum
from typing import NamedTuple, Self

_VOUCH = "podwright.dev/probes: migrate"
TEST_AND_VOUCH = f"test it, then set {_VOUCH}"
VOUCH_AND_MIGRATE = f"set {_VOUCH}; run podwright migrate"


class ReasonClass(StrEnum):
    CHOICE = "choice"  # someone asked for the exec probe
    IMPOSSIBLE = "impossible"  # a native probe cannot ask the same
    EVIDENCE = "evidence"  # a running pod showed that a native probe would fail
    UNPROVEN = "unproven"  # it may work, and the pod's owner can vouch for it


class Reason(StrEnum):
    kind: ReasonClass
    fix: str  # short enough for a kubectl warning

    def __new__(cls, value: str, kind: ReasonClass, fix: str) -> Self:
        reason = str.__new__(cls, value)
        reason._value_, reason.kind, reason.fix = value, kind, fix
        return reason

    OPTED_OUT = "opted-out", ReasonClass.CHOICE, "to allow a native probe, use verified in place of keep"
    TWO_HANDLERS = "two-handlers", ReasonClass.IMPOSSIBLE, "use kubectl patch to set the old exec to null"
    UNKNOWN_BINARY = "unknown-binary", ReasonClass.IMPOSSIBLE, "run grpc_health_probe itself, with no wrapper"
    SHELL_LOGIC = "shell-logic", ReasonClass.IMPOSSIBLE, "move the script's logic into the gRPC health service"
    UNRESOLVED_VARIABLE = "unresolved-variable", ReasonClass.IMPOSSIBLE, "use a literal value or a literal env entry"
    INVALID_ARGUMENTS = "invalid-arguments", ReasonClass.IMPOSSIBLE, "correct the probe's arguments"
    TRANSPORT_SECURITY = "transport-security", ReasonClass.IMPOSSIBLE, "serve health on a second, plaintext port"
    UNIX_SOCKET = "unix-socket", ReasonClass.IMPOSSIBLE, "serve health on a TCP port too"
    OTHER_HOST = "other-host", ReasonClass.IMPOSSIBLE, "probe this pod's own server"
    RPC_HEADER = "rpc-header", ReasonClass.IMPOSSIBLE, "let health checks pass without the header"
    MESH_INJECTED = "mesh-injected", ReasonClass.IMPOSSIBLE, "run podwright migrate on the manifest"
    UNREACHABLE = "unreachable", ReasonClass.EVIDENCE, "listen on all addresses, not on loopback"
    STALLED = "stalled", ReasonClass.EVIDENCE, "wait until a Ready pod proves the port, then restart"
    REFUSED = "refused", ReasonClass.EVIDENCE, "see podwright doctor -n NAMESPACE"
    UNDONE = "undone", ReasonClass.EVIDENCE, "exempt the pod from the webhook that removes its grpc probe"
    REQUEST_OPTIONS = "request-options", ReasonClass.UNPROVEN, f"drop the flag, or set {_VOUCH}"
    SERVICE_MESH = "service-mesh", ReasonClass.UNPROVEN, TEST_AND_VOUCH
    HOST_NETWORK = "host-network", ReasonClass.UNPROVEN, TEST_AND_VOUCH
    VIRTUAL_NODE = "virtual-node", ReasonClass.UNPROVEN, TEST_AND_VOUCH
    LOOPBACK_BIND = "loopback-bind", ReasonClass.UNPROVEN, "listen on all addresses, not on loopback"
    IPV4_BIND = "ipv4-bind", ReasonClass.UNPROVEN, "listen on [::], not on 0.0.0.0"
    PORT_UNDECLARED = "port-undeclared", ReasonClass.UNPROVEN, "declare the port as a containerPort"
    LIVENESS_ONLY = "liveness-only", ReasonClass.UNPROVEN, "add a readiness probe for that port"
    UNVERIFIED = "unverified", ReasonClass.UNPROVEN, "wait until a Ready pod proves the port, then restart"


_RANK = {reason: rank for rank, reason in enumerate(Reason)}


class Objection(NamedTuple):
    reason: Reason
    detail: str
    fix: str = ""  # where the reason's own would lead nowhere


def in_order(objections: list[Objection]) -> list[Objection]:
    return sorted(objections, key=lambda objection: _RANK[objection.reason])
