"""The nftables table that counts a node's traffic. No rule in it changes or drops a packet.

Every packet leaves the node or arrives at it exactly once, and is counted then. A connection whose address kube-proxy
has translated goes into the *service* sets. Any other goes into the *direct* sets, but only if it was made to one of
the cluster's address ranges. So neither the internet nor a scan can take the room of a Service's counts.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address
from itertools import product
from typing import Any, Literal

from webhook.zones.meter.nftables import Nftables
from webhook.zones.meter.protocol import Pairs, dialled_key

TABLE = "inet podwright"
MOST_PAIRS = 10_000  # in each set
IDLE_SECONDS = 137  # until a pair leaves its set. No cron job has this period, and so comes back just as it leaves.

Kind = Literal["service", "direct"]
_KINDS: tuple[Kind, ...] = ("service", "direct")
_FAMILIES = {4: "ip", 6: "ip6"}
_Pair = str  # its `dialled_key`, a space, and the address that answered
_Total = tuple[int, float]  # with the time before which the pair cannot leave its set


def _ruleset() -> str:
    """Sets have `typeof`. One that libnftables 1.1.3 makes with `type` crashes nft 1.0.6, which kube-proxy runs."""
    lines = [f"table {TABLE} {{", "flags owner"]
    lines += [f"set ranges{version} {{ typeof {ip} daddr; flags interval; }}" for version, ip in _FAMILIES.items()]
    # To list a named counter, libnftables would read all of kube-proxy's rules. For a set, it reads only that.
    lines += [f"set {kind}_overflow {{ typeof meta l4proto; flags dynamic; size 2; }}" for kind in _KINDS]
    for kind, (version, ip) in product(_KINDS, _FAMILIES.items()):
        key = f"ct original {ip} daddr . meta l4proto . ct original proto-dst . ct reply {ip} saddr"
        declared = (
            f"{{ typeof {ip} daddr . meta l4proto . tcp dport . {ip} saddr; "
            f"flags dynamic,timeout; timeout {IDLE_SECONDS}s; size {MOST_PAIRS}; }}"
        )
        sizes, connections = f"{kind}_bytes{version}", f"{kind}_connections{version}"
        lines += [f"set {sizes} {declared}", f"set {connections} {declared}", f"chain {kind}{version} {{"]
        for protocol in "tcp", "udp":
            # Only a connection's first packet is not confirmed. A full set ends the rule before its `return`.
            lines += [
                f"ct status & confirmed == 0 meta l4proto {protocol} update @{connections} {{ {key} counter }}",
                f"meta l4proto {protocol} update @{sizes} {{ {key} counter }} return",
            ]
        lines += [f"meta l4proto {{ tcp, udp }} update @{kind}_overflow {{ meta l4proto counter }}", "}"]
    dispatch = [
        *(f"ct status dnat meta nfproto ipv{version} goto service{version}" for version in _FAMILIES),
        *(f"ct original {ip} daddr @ranges{version} goto direct{version}" for version, ip in _FAMILIES.items()),
    ]
    lines += ["chain leaving {", "type filter hook postrouting priority 0; policy accept;", *dispatch, "}"]
    # What arrives over loopback was counted as it left.
    lines += ["chain arriving {", "type filter hook input priority 0; policy accept;", "iif lo return", *dispatch, "}"]
    return "\n".join([*lines, "}\n"])


class Counters:
    """The table lasts as long as this process."""

    def __init__(self) -> None:
        self._nftables = Nftables()
        self._nftables.change(_ruleset())
        self._ranges: Sequence[IPv4Network | IPv6Network] = []
        self._totals: dict[str, dict[_Pair, _Total]] = defaultdict(dict)  # by set, as last read
        self._overflowed = dict.fromkeys(_KINDS, 0)

    def count_direct_dials_to(self, ranges: Sequence[IPv4Network | IPv6Network]) -> None:
        """Only a change is written, since any write makes other users of nftables read their rules again."""
        if ranges != self._ranges:
            commands = [f"flush set {TABLE} ranges{version}" for version in _FAMILIES]
            commands += [f"add element {TABLE} ranges{each.version} {{ {each} }}" for each in ranges]
            self._nftables.change("\n".join(commands))
            self._ranges = ranges

    def take(self, kind: Kind) -> Pairs:
        """What was counted since the last call."""
        pairs: Pairs = defaultdict(dict)
        for version in _FAMILIES:
            connections = self._increase(f"{kind}_connections{version}", "packets")
            sizes = self._increase(f"{kind}_bytes{version}", "bytes")
            for pair in sizes.keys() | connections.keys():
                dialled, _, answered = pair.rpartition(" ")
                pairs[dialled][answered] = sizes.get(pair, 0), connections.get(pair, 0)
        return pairs

    def has_overflowed(self, kind: Kind) -> bool:
        """Whether a packet has found no room since the last call."""
        before = self._overflowed[kind]
        self._overflowed[kind] = sum(each["counter"]["packets"] for each in self._elements(f"{kind}_overflow"))
        return self._overflowed[kind] > before

    def has_seen_service(self, address: str) -> bool:
        """Whether a packet to that address was translated, within about IDLE_SECONDS."""
        name = f"service_bytes{ip_address(address).version}"
        if any(pair.startswith(f"{address} ") for pair in self._totals[name]):
            return True
        return any(each["val"]["concat"][0] == address for each in self._elements(name))  # `take` may have skipped it

    def _increase(self, name: str, unit: str) -> dict[_Pair, int]:
        now, before, increase = time.monotonic(), self._totals[name], {}
        # A listing can skip a pair while the kernel removes others. Its whole total must not count again later.
        totals = self._totals[name] = {pair: last for pair, last in before.items() if last[1] > now}
        for element in self._elements(name):
            *dialled, answered = element["val"]["concat"]
            pair, total = f"{dialled_key(*dialled)} {answered}", element["counter"][unit]
            totals[pair] = total, now + element.get("expires", 0)
            if total != (last := before.get(pair, (0, 0))[0]):
                increase[pair] = total - last if total > last else total  # lower if it has left and come back
        return increase

    def _elements(self, name: str) -> list[Any]:
        return [each["elem"] for each in self._nftables.list(f"set {TABLE} {name}").get("elem", ())]
