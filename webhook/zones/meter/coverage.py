"""Which nodes the meters have not seen, and what that means for a round and for the zones' ceilings."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import Gap, GapCause, TrafficRecord

SILENT_ROUNDS = 3  # that a meter may miss
STARTING_ROUNDS = 9  # for a new node to pull the image and start its meter
MOST_SKIPPED_ROUNDS = STARTING_ROUNDS + 1
SMALL_PART = 0.1  # of a zone's nodes, without which its share is still about right
HOLD_PART_OF_WINDOW = 12  # a zone stays unknown this much longer, so that a meter that comes and goes causes no writes


class Answer(NamedTuple):
    covers_round: bool
    gap: GapCause | None = None


class Round(Enum):
    WHOLE = auto()
    PARTIAL = auto()  # much of a zone is not seen, and will not be soon
    SKIPPED = auto()  # nothing was seen, or meters are just coming back, as after a change of leader


class Coverage:
    def __init__(self, window: float, earlier: TrafficRecord | None, now: float) -> None:
        self._window, self._is_first_round, self._skipped = window, True, 0
        # Before the first leader has heard of them, the meters may not even have started.
        self._first_patience = SILENT_ROUNDS if earlier else STARTING_ROUNDS
        self._patience: dict[str, int] = {}  # the rounds that each node may still miss
        self._new: set[str] = set()  # the nodes that have joined and not yet answered
        self._gaps = {(each.cause, each.zone): each for each in (earlier.gaps if earlier else ())}
        self._unknown_until = dict.fromkeys(earlier.unknown_zones if earlier else (), self._hold(now))
        self.nodes: Counter[tuple[str, GapCause | None]] = Counter()  # by zone and gap, in the last round
        self.node_count = earlier.nodes if earlier else 0

    @property
    def gaps(self) -> list[Gap]:
        return [self._gaps[key] for key in sorted(self._gaps)]

    @property
    def unknown_zones(self) -> list[str]:
        return sorted(self._unknown_until)

    def end_round(self, nodes: Mapping[str, KnownNode], answers: Mapping[str, Answer], now: float) -> Round:
        """As with named clients, a node that is not Ready has none, unless its meter says otherwise."""
        zones = {name: node.zone for name, node in nodes.items() if node.is_ready or name in answers}
        self._follow(zones, answers)
        late, unseen, self.nodes = Counter[str](), Counter[str](), Counter()
        for name, zone in zones.items():
            answer = answers.get(name)
            gap = answer.gap if answer else GapCause.NO_METER if self._patience[name] < 0 else None
            if answer or gap:
                self.nodes[zone, gap] += 1
            if gap in (GapCause.NO_METER, GapCause.BYPASSED):
                unseen[zone] += 1
            elif not (answer and answer.covers_round) and name not in self._new:
                late[zone] += 1
        self._new -= answers.keys()
        self._note_gaps(now)
        self.node_count, sizes = len(zones), Counter(zones.values())
        is_late, is_unseen = (any(each[zone] > SMALL_PART * sizes[zone] for zone in each) for each in (late, unseen))
        self._skipped = self._skipped + 1 if is_late else 0
        if 0 < self._skipped <= MOST_SKIPPED_ROUNDS or not answers or unseen.total() == len(zones):
            return Round.SKIPPED
        return Round.PARTIAL if is_late or is_unseen else Round.WHOLE

    def _follow(self, zones: Mapping[str, str], answers: Mapping[str, Answer]) -> None:
        if not self._is_first_round:
            self._new = (self._new & zones.keys()) | (zones.keys() - self._patience.keys())
        first = self._first_patience if self._is_first_round else STARTING_ROUNDS
        self._patience = {
            name: SILENT_ROUNDS if name in answers else self._patience.get(name, first + 1) - 1 for name in zones
        }
        self._is_first_round = False

    def _note_gaps(self, now: float) -> None:
        for (zone, cause), count in self.nodes.items():
            if cause:
                most = max(count, self._gaps[cause, zone].nodes if (cause, zone) in self._gaps else 0)
                self._gaps[cause, zone] = Gap(cause=cause, zone=zone, nodes=most, last_seen=now)
                if cause is not GapCause.TOO_MANY_DIRECT_DIALS:  # or any pod could undo the routing with a scan
                    self._unknown_until[zone] = self._hold(now)
        self._gaps = {key: each for key, each in self._gaps.items() if each.last_seen > now - self._window}
        self._unknown_until = {zone: until for zone, until in self._unknown_until.items() if until > now}

    def _hold(self, now: float) -> float:
        return now + self._window / HOLD_PART_OF_WINDOW
