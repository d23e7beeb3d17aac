"""Reading a probe's command as grpc_health_probe would, to see whether a native probe can ask the same."""

import ipaddress
import math
import re
from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from webhook.kube.objects import EMPTY, Strings, parse_duration
from webhook.kube.types import Container
from webhook.probes.rules import shell
from webhook.probes.rules.reasons import Objection, Reason
from webhook.probes.rules.variables import POD_IP, UNKNOWN, expand, probe_variables, process_variables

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


MENTION = re.compile(r"grpc[-_]?health[-_]?probe", re.IGNORECASE)
_TOOL = re.compile(
    r"(?:grpc_health_probe|grpc-health-probe)"
    r"(?:-(?:linux|darwin|windows)-(?:amd64|arm64|arm|386|ppc64le|s390x|riscv64))?(?:\.exe)?"
)
_ADDRESS = re.compile(
    r"(?:(?:dns|passthrough):///)?(?:\[(?P<ipv6>[^\]]*)\]|(?P<host>[^:/@\s]*)):0*(?P<port>[0-9]{1,5})"
)
_PROGRAM = re.compile(r"(?:[A-Z]:)?[-\w./\\?]{1,100}")
LONGEST_COMMAND = 8192


@dataclass(frozen=True, slots=True)
class Call:
    objections: tuple[Objection, ...]
    outline: str  # what a report may show of the command. Any other part of it may be a secret.
    port: int = 0
    service: str = ""
    longest_timeout: float = 0  # the longer of the timeout flags that were given
    total_timeout: int = 0  # connect plus RPC, in whole seconds


def read_command(command: list[str], container: Container) -> Call | None:
    """None where the command does not mention the tool."""
    text = " ".join(command)
    if len(text) > LONGEST_COMMAND:
        too_long = Objection(Reason.INVALID_ARGUMENTS, f"the command is longer than {LONGEST_COMMAND} characters")
        return Call((too_long,), f"{_program_name(command[0])} ...") if MENTION.search(text) else None
    if "$" in text:
        return _read(command, probe_variables(container), process_variables(container))
    return _read_literal(tuple(command)) if len(command) < 32 and len(text) < 512 else _read(command, EMPTY, EMPTY)


@lru_cache(maxsize=1024)
def _read_literal(command: tuple[str, ...]) -> Call | None:
    return _read(list(command), EMPTY, EMPTY)


def _read(command: list[str], static: Strings, environment: Strings) -> Call | None:
    argv = [expand(item, static) for item in command]
    mentioned = any(MENTION.search(item) for item in argv)
    if argv and (program := _basename(argv[0])) in shell.SHELLS:
        script = shell.script_of(argv)
        inner = shell.single_command(program, script, environment) if script else None
        if inner is None:
            logic = Objection(Reason.SHELL_LOGIC, "the script does more than run grpc_health_probe once")
            return Call((logic,), f"{_program_name(argv[0])} ...") if mentioned else None
        argv = inner
    else:
        argv = [expand(item, static, UNKNOWN) for item in command]
    if not mentioned and not any(MENTION.search(item) for item in argv):
        return None
    if not _TOOL.fullmatch(_basename(argv[0])):
        name = _program_name(argv[0])
        unknown = Objection(Reason.UNKNOWN_BINARY, f"it runs {_basename(name)!r}, not the tool itself")
        return Call((unknown,), f"{name} ...")
    return _read_arguments(argv)


def _program_name(word: str) -> str:
    """A whole command line, written as one word by mistake, must not show."""
    word = word.replace(UNKNOWN, "?")
    if _PROGRAM.fullmatch(word):
        return word
    return f"{first} (and more, in one word)" if _PROGRAM.fullmatch(first := word.partition(" ")[0]) else "(a program)"


def _outline(program: str, flags: dict[str, Any], port: int) -> str:
    shown = ("addr", "service") if port else ("service",)
    words = [f"-{name}={value}"[:200] if name in shown else f"-{name}" for name, value in flags.items()]
    words = [re.sub(r"\s+-.*", " ...", word, flags=re.DOTALL) for word in words]  # further flags, in the same word
    return " ".join([_program_name(program), *words]).replace(UNKNOWN, "?").replace(POD_IP, "POD_IP")


def _basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _read_arguments(argv: list[str]) -> Call:
    objections = []
    flags: dict[str, Any] = {}
    invalid = ""
    try:
        parse_flags(argv[1:], flags)
    except InvalidArguments as error:
        invalid = str(error)

    address, port = flags.get("addr", ""), 0
    if address.startswith(("unix:", "unix-abstract:")):
        objections.append(Objection(Reason.UNIX_SOCKET, "it dials a Unix socket"))
    elif (match := _ADDRESS.fullmatch(address)) and 0 < int(match["port"]) < 65536:
        host, port = match["ipv6"] or match["host"] or "", int(match["port"])
        if UNKNOWN not in host and not _is_this_pod(host):
            objections.append(Objection(Reason.OTHER_HOST, f"it dials {host!r}, not this pod"))
        elif host.startswith("127.") and host != "127.0.0.1":
            objections.append(
                Objection(Reason.LOOPBACK_BIND, f"it dials {host!r}, which suggests a server bound there")
            )
    else:
        invalid = invalid or "-addr needs a host and a port from 1 to 65535"

    if any(UNKNOWN in item for item in argv) or "\0" in flags.get("service", ""):
        objections.append(
            Objection(Reason.UNRESOLVED_VARIABLE, "it uses a variable whose value is not in the pod spec")
        )
    elif invalid:
        objections.append(Objection(Reason.INVALID_ARGUMENTS, invalid))
    for reason, group in (
        (Reason.TRANSPORT_SECURITY, ("tls", "spiffe", "alts")),
        (Reason.RPC_HEADER, ("rpc-header",)),
        (Reason.REQUEST_OPTIONS, ("gzip", "user-agent")),
    ):
        if used := [f"-{name}" for name in group if flags.get(name)]:
            objections.append(Objection(reason, f"a native probe has no {' or '.join(used)}"))

    timeouts = [flags.get("connect-timeout"), flags.get("rpc-timeout")]
    longest = float(max(timeout or 0 for timeout in timeouts))
    total = min(math.ceil(sum(timeout or 1 for timeout in timeouts)), 2**31 - 1)
    return Call(tuple(objections), _outline(argv[0], flags, port), port, flags.get("service", ""), longest, total)


def _is_this_pod(host: str) -> bool:
    if host.lower() in ("", "localhost", POD_IP):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified
