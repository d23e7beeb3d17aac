"""The nftables table that counts a node's traffic. No rule in it changes or drops a packet.

Every packet leaves the node or arrives at it exactly once, and is counted then. A connection whose address kube-proxy
has translated goes into the *service* sets. Any other goes into the *direct* sets, but only if it was made to one of
the cluster's address ranges. So neither the internet nor a scan can take the room of a Service's counts.
"""

from collections import defaultdict
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network
from itertools import product
from typing import Literal

from webhook.zones.meter.nftables import Nftables
from webhook.zones.meter.protocol import Pairs, dialled_key

TABLE = "inet podwright"
MOST_PAIRS = 10_000  # in each set
IDLE_SECONDS = 137  # until a pair leaves its set. No cron job has this period, and so comes back just as it leaves.

Kind = Literal["service", "direct"]
_KINDS: tuple[Kind, ...] = ("service", "direct")
_FAMILIES = {4: "ip", 6: "ip6"}
_Pair = tuple[str, int, int, str]  # the dialled address, the protocol, the dialled port, and the address that answered


def _ruleset() -> str:
    """Sets have `typeof`. One that libnftables 1.1.3 makes with `type` crashes nft 1.0.6, which kube-proxy runs."""
    lines = [f"table {TABLE} {{", "flags owner"]
    lines += [f"counter {kind}_overflow {{}}" for kind in _KINDS]
    lines += [f"set ranges{version} {{ typeof {ip} daddr; flags interval; }}" for version, ip in _FAMILIES.items()]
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
        lines += [f'meta l4proto {{ tcp, udp }} counter name "{kind}_overflow"', "}"]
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
        self._totals: dict[str, dict[_Pair, int]] = defaultdict(dict)  # by set, as last read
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
                pairs[dialled_key(*pair[:3])][pair[3]] = sizes.get(pair, 0), connections.get(pair, 0)
        return pairs

    def has_overflowed(self, kind: Kind) -> bool:
        """Whether a packet has found no room since the last call."""
        before = self._overflowed[kind]
        self._overflowed[kind] = self._nftables.list(f"counter {TABLE} {kind}_overflow")["packets"]
        return self._overflowed[kind] > before

    def has_seen_service(self, address: str) -> bool:
        """Whether the last `take` found a connection to that address, not older than IDLE_SECONDS."""
        return any(pair[0] == address for version in _FAMILIES for pair in self._totals[f"service_bytes{version}"])

    def _increase(self, name: str, unit: str) -> dict[_Pair, int]:
        elements = (each["elem"] for each in self._nftables.list(f"set {TABLE} {name}").get("elem", ()))
        totals = {tuple(each["val"]["concat"]): each["counter"][unit] for each in elements}
        before, self._totals[name] = self._totals[name], totals
        # A lower total means that the pair has left the set and come back.
        return {
            pair: total - last if total > last else total
            for pair, total in totals.items()
            if total != (last := before.get(pair, 0))
        }
