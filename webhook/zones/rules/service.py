"""A Service, its servers and its clients: the one model behind the webhook, the leader and every command."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from webhook.zones.rules.ceilings import (
    LEFT_OUT,
    OTHER_ZONES,
    ROUNDING,
    Ceilings,
    drift,
    highest,
    read_record,
    write_record,
)
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.layout import NO_ZONE, Hint, Layout, Limit, Outcome, Routes, counts_of, without_hints
from webhook.zones.rules.lending import lend
from webhook.zones.rules.settings import LeftAlone, Settings
from webhook.zones.rules.slices import Server, Slice, by_family, followed, layout_of, ready_in, servers_in

LARGEST_DRIFT = 0.1  # of a recorded ceiling from the true one
MOST_WORK = 100_000_000  # about a second, in which no other review is answered: 5,700 servers in three zones


@dataclass(frozen=True)
class RoutedService:
    settings: Settings
    slices: Sequence[Slice]  # located
    clients: Clients
    default_max_load: float

    @property
    def limit(self) -> Limit:
        return self.settings.limit(self.default_max_load)

    @property
    def left_alone(self) -> LeftAlone | None:
        if self.settings.left_alone:
            return self.settings.left_alone
        if any(each.foreign for each in self.slices):
            return LeftAlone.FOREIGN_SLICES
        return LeftAlone.TOO_LARGE if self.is_too_large else None

    @cached_property
    def is_too_large(self) -> bool:
        """Whether the search for its hints would hold up other reviews. That grows with the servers and the zones."""
        size = max((sum(len(each.servers) for each in family) for family in self.families.values()), default=0)
        size += len({port for each in self.slices for port in each.ports})
        zones = {zone for each in self.slices for server in each.servers for zone in (server.zone, *server.hint)}
        zones.update(self.clients.ceilings, *(read_record(each.record) for each in self.slices if each.record))
        zones.discard(OTHER_ZONES)
        return size * len(zones) * (size + 10 * len(zones)) > MOST_WORK

    @cached_property
    def families(self) -> dict[str, list[Slice]]:
        return by_family(self.slices)

    @cached_property
    def servers(self) -> list[Server]:
        """Ready or not. A dual-stack Service lists each server twice, so only its first family counts."""
        return servers_in(self.families.get(self.settings.family) or next(iter(self.families.values()), []))

    @cached_property
    def ready(self) -> list[Server]:
        return [each for each in self.servers if each.ready]

    @cached_property
    def ready_by_zone(self) -> Counter[str]:
        return Counter(each.zone for each in self.ready)

    @property
    def is_routed(self) -> bool:
        return any(each.is_routed for each in self.slices)

    @property
    def is_left_out(self) -> bool:
        return not self.is_routed and any(each.record == LEFT_OUT for each in self.slices)

    @property
    def recorded(self) -> list[Ceilings]:
        """They differ only while the leader is changing them."""
        return [read_record(text) for text in sorted({each.record or "" for each in self.slices if each.is_routed})]

    @cached_property
    def hints(self) -> Mapping[str, Hint]:
        """What each ready server should have, by address. Empty if there should be no hints."""
        return {address: hint for slices in self.families.values() for address, hint in self._choose(slices).items()}

    @property
    def needs_routing(self) -> bool:
        """Under trafficDistribution, the next change of its servers could make Kubernetes' own hints unsafe."""
        return not self.left_alone and bool(self.hints or (self.settings.prefers_close and self.ready))

    def hinted(self, endpoint_slice: Slice) -> Slice:
        """As it should be. Cilium ignores all hints unless the servers that are not ready have one too."""
        any_hint = next((self.hints[each.address] for each in self.ready if each.address in self.hints), ())

        def hint_of(server: Server) -> Hint:
            if server.ready or not any_hint:
                return self.hints.get(server.address, ())
            return server.hint or (any_hint if server.zone == NO_ZONE else (server.zone,))

        servers = tuple(each._replace(hint=hint_of(each)) for each in endpoint_slice.servers)
        return endpoint_slice._replace(servers=servers)

    def routes(self, hints: Mapping[str, Hint]) -> Routes:
        """Where the traffic would go with these hints, by address."""
        return Routes(followed(layout_of(_with_hints(self.ready, hints))), self.clients.ceilings)

    @property
    def outcome(self) -> Outcome | None:
        return self.routes(self.hints).outcome() if self.ready else None

    @property
    def hints_of_kubernetes(self) -> Mapping[str, Hint]:
        """Those that it would have without podwright."""
        return own_zones(self.ready) if self.settings.prefers_close else {}

    def with_slice(self, changed: Slice) -> "RoutedService":
        return replace(self, slices=[changed, *(each for each in self.slices if each.name != changed.name)])

    def steadied(self) -> "RoutedService":
        """With the ceilings to record. They rise at once, but fall only for a clear gain, so that hints do not flap."""
        true = self.clients.ceilings
        raised = highest(true, self.recorded[0]) if self.recorded else true
        if self.recorded and raised != self.recorded[0] and self._can_keep(self.recorded[0]):
            raised = self.recorded[0]
        servers = without_hints(self.ready_by_zone)

        def crossing(ceilings: Ceilings, limit: Limit) -> float:
            return Routes(lend(servers, ceilings, limit) or servers, true).mean_crossing()

        is_close = self.clients.are_known and drift(raised, true) <= LARGEST_DRIFT
        stays = is_close and crossing(raised, self.limit) <= crossing(true, self.limit.with_room()) + ROUNDING
        ceilings = read_record(write_record(raised if stays else true))  # as the webhook will see them
        return replace(self, clients=self.clients._replace(ceilings=ceilings))

    def _can_keep(self, recorded: Ceilings) -> bool:
        """Measured ceilings also rise by chance. That needs no write, if the hints keep the limit all the same."""
        true, kept = self.clients.ceilings, replace(self, clients=self.clients._replace(ceilings=recorded))
        return self.clients.are_measured and all(
            is_safe(list(map(kept.hinted, slices)), true, self.limit) for slices in self.families.values()
        )

    def _choose(self, slices: list[Slice]) -> Mapping[str, Hint]:
        ready, ceilings = ready_in(slices), self.clients.ceilings
        if layout := lend(layout_of(ready), ceilings, self.limit):
            remaining = {zone: iter(hints) for zone, hints in layout.items()}
            hints = {each.address: next(remaining[each.zone]) for each in ready}
        else:  # taking off Kubernetes' own hints would only make it write them again
            hints = own_zones(ready) if self.settings.prefers_close else {}
        planned = [each._replace(servers=tuple(_with_hints(each.servers, hints))) for each in slices]
        return hints if is_safe(planned, ceilings, self.limit) else {}


def is_safe(slices: Sequence[Slice], ceilings: Ceilings, limit: Limit) -> bool:
    """Whether these slices of one family keep the limit, with the hints that they have."""
    return all(Routes(layout, ceilings).keep(limit) for layout in _layouts_in_use(slices) if counts_of(layout))


def _layouts_in_use(slices: Sequence[Slice]) -> Iterator[Layout]:
    """kube-proxy balances each port over the slices that have it. Of a server in two slices, it takes either copy."""
    ports = {port for each in slices for port in each.ports or [""]}
    for members in {tuple(at for at, each in enumerate(slices) if port in (each.ports or [""])) for port in ports}:
        for order in {members, members[::-1]}:
            yield followed(layout_of(ready_in(slices[at] for at in order)))


def _with_hints(servers: Iterable[Server], hints: Mapping[str, Hint]) -> Iterator[Server]:
    return (each._replace(hint=hints.get(each.address, ())) for each in servers)


def own_zones(servers: Iterable[Server]) -> dict[str, Hint]:
    return {each.address: (each.zone,) for each in servers if each.zone != NO_ZONE}
