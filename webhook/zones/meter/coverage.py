"""Which nodes the meters have not seen, and what that means for a round and for the zones' ceilings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import Gap, GapCause, TrafficRecord

SILENT_ROUNDS = 3  # that a meter may miss
STARTING_ROUNDS = 9  # for a new node to pull the image and start its meter
SMALL_PART = 0.1  # of a zone's nodes, without which the totals are still about right
_UNSEEN = GapCause.NO_METER, GapCause.BYPASSED


class Answer(NamedTuple):
    covers_round: bool  # a meter's first answer does not, and only shows that it is there
    gap: GapCause | None = None


class Use(NamedTuple):
    """What a round's counts are good for."""

    totals: bool  # not while many meters are just coming back, or the traffic would seem less than it is
    peaks: bool  # not while a missing zone would make the others' shares seem higher, if it is safe to wait


@dataclass
class _Node:
    patience: int  # the rounds that it may still miss
    is_new: bool  # it has joined under this leader and not been counted yet, so nothing waits for it
    was_counted: bool = False
    unknown_until: float = 0


class Coverage:
    def __init__(self, window: float, hold: float, earlier: TrafficRecord | None, now: float) -> None:
        """A zone stays unknown for `hold` seconds after a gap, so that a meter that comes and goes causes no writes."""
        self._window, self._hold, self._rounds, self._late_rounds = window, hold, 0, 0
        # Before the first leader has heard of them, the meters may not even have started.
        self._first_patience = SILENT_ROUNDS if earlier else STARTING_ROUNDS
        self._nodes: dict[str, _Node] = {}
        self._gaps = {(each.cause, each.zone): each for each in (earlier.gaps if earlier else ())}
        self.unknown_zones = earlier.unknown_zones if earlier else []
        self._inherited_zones, self._inherited_until = self.unknown_zones, now + hold
        self.states: Counter[tuple[str, GapCause | None]] = Counter()  # nodes by zone and gap, in the last round
        self.node_count = earlier.nodes if earlier else 0

    @property
    def gaps(self) -> list[Gap]:
        return [self._gaps[key] for key in sorted(self._gaps)]

    def end_round(self, nodes: Mapping[str, KnownNode], answers: Mapping[str, Answer], now: float) -> Use:
        """As with named clients, a node that is not Ready has none, unless its meter says otherwise."""
        zones = {name: node.zone for name, node in nodes.items() if node.is_ready or name in answers}
        patience = (STARTING_ROUNDS if self._rounds else self._first_patience) + 1
        self._nodes = {name: self._nodes.get(name) or _Node(patience, is_new=self._rounds > 0) for name in zones}
        self._rounds, self.node_count, self.states = self._rounds + 1, len(zones), Counter()
        late, unseen, is_starting = Counter[str](), 0, False
        for name, node in self._nodes.items():
            answer = answers.get(name)
            gap = self._note(node, answer, now)
            if answer or gap:
                self.states[zones[name], gap] += 1
            if gap in _UNSEEN:
                unseen += 1
            elif not (answer and answer.covers_round) and not node.is_new:
                late[zones[name]] += 1
                is_starting |= not node.was_counted and self._rounds <= self._first_patience + 1
        self._note_gaps(now)
        unknown = {zones[name] for name, node in self._nodes.items() if node.unknown_until > now}
        self.unknown_zones = sorted(unknown.union(self._inherited_zones if now < self._inherited_until else ()))

        sizes = Counter(zones.values())
        are_many_late = any(count > SMALL_PART * sizes[zone] for zone, count in late.items())
        self._late_rounds = self._late_rounds + 1 if are_many_late else 0
        is_empty = not answers or unseen == len(zones)
        is_recovering = bool(unseen or late) and sizes.keys() <= set(self.unknown_zones)
        return Use(not (is_empty or 0 < self._late_rounds <= STARTING_ROUNDS + 1), not (is_starting or is_recovering))

    def _note(self, node: _Node, answer: Answer | None, now: float) -> GapCause | None:
        node.patience = SILENT_ROUNDS if answer else node.patience - 1
        if answer and answer.covers_round:
            node.is_new, node.was_counted = False, True
        gap = answer.gap if answer else GapCause.NO_METER if node.patience < 0 else None
        if gap and gap is not GapCause.TOO_MANY_DIRECT_DIALS:  # or any pod could undo the routing with a scan
            node.unknown_until = now + self._hold
        return gap

    def _note_gaps(self, now: float) -> None:
        for (zone, cause), count in self.states.items():
            if cause:
                most = max(count, self._gaps[cause, zone].nodes if (cause, zone) in self._gaps else 0)
                self._gaps[cause, zone] = Gap(cause=cause, zone=zone, nodes=most, last_seen=now)
        self._gaps = {key: each for key, each in self._gaps.items() if each.last_seen > now - self._window}
