"""The traffic record: what the meters have counted for the Services of one namespace, and what routing takes from it.

The leader stores one record in each namespace. Commands read it there, and so does the next leader.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, field_serializer, field_validator
from pydantic.alias_generators import to_camel

from webhook.zones.rules.ceilings import ROUNDING, UNKNOWN, Ceilings, highest
from webhook.zones.rules.clients import Clients

Shares = dict[str, Annotated[float, Field(ge=0, le=1)]]  # by zone


class Route(StrEnum):
    """How traffic came to its server."""

    SERVICE = "service"  # through the Service's address, to a server that the hints allow, if there are any
    OLD_CONNECTION = "old-connection"  # to a server that the hints no longer allow
    IGNORED_HINTS = "ignored-hints"  # new connections, to a server that the hints do not allow
    DIRECT = "direct"  # the client dialled the server's own address

    __hash__ = str.__hash__  # an enum's own is written in Python, and the leader hashes very many


class GapCause(StrEnum):
    NO_METER = "no-meter"  # none runs on the node, or it has stopped reporting
    BYPASSED = "bypassed"  # the node's connections to Services do not pass through netfilter
    TOO_MANY_SERVICE_PAIRS = "too-many-service-pairs"
    TOO_MANY_DIRECT_DIALS = "too-many-direct-dials"  # as from a pod that scans addresses


class _Stored(BaseModel):
    """Times are in seconds since 1970."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)


class Flow(_Stored):
    route: Route
    client: str  # a zone, or empty for a node without one
    server: str  # empty too for an address that is not among the Service's endpoints
    bytes: NonNegativeInt  # of both directions, with IP headers
    connections: NonNegativeInt  # that were opened


class Period(_Stored):
    seconds: NonNegativeFloat  # for which the meters counted
    flows: list[Flow]  # each stored as a list of its values, so that twice as many fit into a record

    @field_validator("flows", mode="before")
    @classmethod
    def _from_lists(cls, flows: Any) -> Any:
        if not isinstance(flows, list):
            return flows
        return [dict(zip(Flow.model_fields, each, strict=True)) if isinstance(each, list) else each for each in flows]

    @field_serializer("flows")
    def _as_lists(self, flows: list[Flow]) -> list[tuple[Route, str, str, int, int]]:
        return [(each.route, each.client, each.server, each.bytes, each.connections) for each in flows]


class Peak(_Stored):
    """Each zone's highest share in a stretch of time, with its margin."""

    until: float
    shares: Shares


class ServiceCounts(_Stored):
    uid: str
    is_routed: bool = False  # the periods start again when this changes, so that they show the effect
    periods: list[Period] = []
    earlier_periods: list[Period] = []  # from just before that change. They still tell how busy the Service is.
    peaks: list[Peak] = []
    known_until: float = 0  # from then on, there has been too little traffic to know the clients
    ceilings: Shares = {}  # with too little traffic, only what each zone's share must be at least

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.periods)

    @property
    def flows(self) -> list[Flow]:
        """The same route and zones may come more than once."""
        return [flow for each in self.periods for flow in each.flows]


class Gap(_Stored):
    """Nodes whose traffic was not seen, or not all of it, at some time within the window."""

    cause: GapCause
    zone: str
    nodes: NonNegativeInt  # the most at one time
    last_seen: float


class TrafficRecord(_Stored):
    version: Literal[1] = 1
    written_at: float
    expires_at: float  # if it has not been written again by then, podwright has stopped measuring
    nodes: NonNegativeInt  # that should have a meter
    gaps: list[Gap] = []
    unknown_zones: list[str] = []  # from which any share of the traffic may come, because of a recent gap
    services: dict[str, ServiceCounts] = {}  # by name

    def as_json(self) -> bytes:
        return self.model_dump_json(by_alias=True).encode()

    def is_current(self, now: float) -> bool:
        return now < self.expires_at

    def counts_of(self, name: str, uid: str) -> ServiceCounts | None:
        counts = self.services.get(name)
        return counts if counts and counts.uid == uid and counts.seconds else None

    def clients_of(self, name: str, uid: str, named: Clients, now: float) -> Clients:
        counts = self.services.get(name)
        if counts is None or counts.uid != uid or not self.is_current(now):
            return named
        periods = counts.earlier_periods + counts.periods
        flows = ((flow.route, flow.client, flow.bytes) for each in periods for flow in each.flows)
        rates = dialled_rates(flows, sum(each.seconds for each in periods))
        return measured_clients(named, counts.ceilings, counts.known_until > self.written_at, self.unknown_zones, rates)


def dialled_rates(flows: Iterable[tuple[Route, str, int]], seconds: float) -> dict[str, float]:
    """The bytes a second that each zone sends through the Service's address."""
    sizes = Counter[str]()
    for route, zone, size in flows:
        if route is not Route.DIRECT:
            sizes[zone] += size
    return {zone: size / seconds for zone, size in sizes.items() if size and seconds}


def measured_clients(
    named: Clients, ceilings: Ceilings, is_enough: bool, unknown_zones: Collection[str], rates: dict[str, float]
) -> Clients:
    """Named clients stand in for what the meters did not see. They never lower what was measured."""
    is_enough = is_enough and sum(ceilings.values()) >= 1 - ROUNDING
    if named.are_known:
        raised = highest(named.ceilings, ceilings) if ceilings else named.ceilings
        return named._replace(ceilings=raised, are_measured=is_enough, rates=rates)
    with_gaps = {**ceilings, **dict.fromkeys(unknown_zones, 1.0)}
    if not is_enough or with_gaps.keys() <= set(unknown_zones):
        return named._replace(ceilings=UNKNOWN, rates=rates)
    return named._replace(ceilings=with_gaps, are_measured=True, rates=rates)
