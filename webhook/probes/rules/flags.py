"""grpc_health_probe's arguments, read as Go's flag package and the tool read them."""

import re
from collections import deque
from decimal import Decimal
from typing import Any

from webhook.kube.duration import parse_duration
from webhook.probes.rules.variables import UNKNOWN

_SWITCHES = {"tls", "tls-no-verify", "alts", "spiffe", "gzip", "v", "version"}
_DURATIONS = {"connect-timeout", "rpc-timeout"}
_TLS_VALUES = {"tls-ca-cert", "tls-client-cert", "tls-client-key", "tls-server-name"}
_VALUES = {"addr", "service", "user-agent", "rpc-header"} | _TLS_VALUES | _DURATIONS
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)


class InvalidArguments(ValueError):
    pass


def parse_flags(arguments: list[str], flags: dict[str, Any]) -> None:
    """Fill `flags`, which keeps what was read before any InvalidArguments. No error quotes what may be a secret."""
    remaining = deque(arguments)
    while remaining:
        argument = remaining.popleft()
        place = f"argument {len(arguments) - len(remaining)}"
        if argument == "--":
            if not remaining:
                break
            raise InvalidArguments("the tool ignores everything after --")
        match = re.fullmatch(r"--?([^-=][^=]*)(?:=(.*))?", argument, re.DOTALL)
        if not match:
            raise InvalidArguments(f"{place} is not a flag, so the tool ignores it and everything after it")
        name, value = match.groups()
        if name in _SWITCHES:
            if value is not None and value not in _BOOLEANS:
                raise InvalidArguments(f"-{name} takes true or false")
            flags[name] = value is None or _BOOLEANS[value]
        elif name in _VALUES:
            if value is None and not remaining:
                raise InvalidArguments(f"-{name} needs a value")
            value = remaining.popleft() if value is None else value
            if name == "rpc-header" and ":" not in value:
                raise InvalidArguments("-rpc-header needs the form 'name: value'")
            flags[name] = _seconds(name, value) if name in _DURATIONS else value
        elif re.fullmatch(r"[a-z_-]{1,20}", name):
            raise InvalidArguments(f"the tool has no flag -{name}")
        else:
            raise InvalidArguments(f"{place} is not one of the tool's flags; write each as -name=value")
    _check_combination(flags)


def _seconds(name: str, text: str) -> Decimal:
    if UNKNOWN in text:
        return Decimal(1)  # the tool's default, so that the only objection is the unknown value
    if (seconds := parse_duration(text)) is None:
        raise InvalidArguments(f"-{name} needs a duration such as 5s")
    return seconds


def _check_combination(flags: dict[str, Any]) -> None:
    on = {name for name, value in flags.items() if value}
    if "version" in on:
        raise InvalidArguments("-version exits without probing")
    if "addr" not in on:
        raise InvalidArguments("-addr is missing")
    for name in sorted(_DURATIONS & flags.keys()):
        if flags[name] < Decimal("1e-9"):
            raise InvalidArguments(f"-{name} must be above zero")
    if "tls" not in on and (needy := sorted(on & (_TLS_VALUES | {"tls-no-verify"}))):
        raise InvalidArguments(f"-{needy[0]} needs -tls")
    if ("tls-client-cert" in on) != ("tls-client-key" in on):
        raise InvalidArguments("-tls-client-cert and -tls-client-key go together")
    for one, other in ("tls-no-verify", "tls-ca-cert"), ("tls-no-verify", "tls-server-name"), ("tls", "spiffe"):
        if one in on and other in on:
            raise InvalidArguments(f"-{one} and -{other} exclude each other")
