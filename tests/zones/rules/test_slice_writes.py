"""Every state that a Service's slices pass through keeps the limit, whatever the order of the writes."""

import random

import pytest

from tests.support.kube_proxy import load_by_walking, shares, spreads_under
from tests.support.slice_writes import NAMED, admitted, hints_in, make_slice, pods
from webhook import names
from webhook.zones.rules.ceilings import UNKNOWN, read_record, write_record
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.slices import read_slice

ZONES = "abcd"


class History:
    """One Service. Its load is checked after each write."""

    def __init__(self, rng):
        self.rng, self.max_load = rng, rng.choice([1.2, 1.5, 1.5, 2])
        self.settings = NAMED._replace(prefers_close=rng.random() < 0.4)
        self.ceilings = self.random_ceilings()
        self.members, self.unready, self.stored, self.hinted_states = {}, set(), {}, 0
        servers = pods(*(rng.choice([0, 1, rng.randint(2, 12), rng.randint(2, 12)]) for _ in ZONES)) or ["a0"]
        for pod in servers:
            self.members.setdefault(f"app-{rng.randint(1, 4)}", []).append(pod)
        for name, members in self.members.items():
            self.stored[name] = make_slice(members, name, write_record(self.ceilings))

    def random_ceilings(self):
        exact = shares({zone: self.rng.choice([0, 1, 1, 1, 8]) for zone in ZONES}) or {"a": 1}
        loose = {zone: min(1, share + 0.2) for zone, share in exact.items()}
        return self.rng.choice([UNKNOWN, exact, exact, loose])

    def write(self, written):
        name = written["metadata"]["name"]
        others = [each for other, each in self.stored.items() if other != name]
        old = self.stored.get(name)
        self.stored[name] = admitted(written, old, *others, settings=self.settings, max_load=self.max_load)
        hints = list(hints_in(*self.stored.values()).values())
        self.hinted_states += all(hints)
        # Until the leader has been through all slices, the clients may be as any of the records says.
        for record in {each["metadata"]["annotations"][names.CLIENTS_RECORD] for each in self.stored.values()}:
            for spread in spreads_under(read_record(record), [*ZONES, "empty"], self.rng):
                assert load_by_walking(hints, spread) <= self.max_load + 1e-9

    def kubernetes_writes(self, name):
        record = self.stored[name]["metadata"]["annotations"][names.CLIENTS_RECORD] if name in self.stored else None
        own_hints = self.settings.prefers_close
        self.write(make_slice(self.members[name], name, record, unready=self.unready, own_hints=own_hints))

    def leader_prompts(self, name):
        stored = self.stored[name]
        annotations = {names.CLIENTS_RECORD: write_record(self.ceilings)}
        self.write(stored | {"metadata": stored["metadata"] | {"annotations": annotations}})

    def change_servers(self, step):
        """The slice keeps one ready server. Without one, nothing that is written on it reaches kube-proxy."""
        name = self.rng.choice([*self.members, f"app-{self.rng.randint(1, 5)}"])
        members = self.members.setdefault(name, [])
        members += [f"{self.rng.choice(ZONES)}-{step}-{at}" for at in range(self.rng.randint(not members, 3))]
        for pod in self.rng.sample(members[1:], self.rng.randint(0, len(members) - 1)):
            if self.rng.random() < 0.3:
                members.remove(pod)
            else:
                self.unready ^= {pod}
        self.kubernetes_writes(name)

    def service(self):
        slices = [read_slice(each) for each in self.stored.values()]
        return RoutedService(self.settings, slices, Clients(self.ceilings), self.max_load)


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_writes_passes_the_limit_and_the_hints_come_to_rest(seed):
    rng, hinted_states = random.Random(seed), 0
    for _ in range(40):
        history = History(rng)
        for step in range(30):
            name, chance = rng.choice(list(history.stored)), rng.random()
            if chance < 0.2:
                history.change_servers(step)
            elif chance < 0.25:
                history.ceilings = history.random_ceilings()
            elif chance < 0.6:
                history.kubernetes_writes(name)
            else:
                history.leader_prompts(name)
        for _ in range(3):
            for name in rng.sample(list(history.stored), len(history.stored)):
                history.leader_prompts(name)
        service = history.service()
        assert [service.hinted(each) for each in service.slices] == service.slices
        hinted_states += history.hinted_states
    assert hinted_states > 500


def test_the_first_server_of_an_empty_zone_does_not_get_that_whole_zone():
    record = write_record(shares(dict.fromkeys("abc", 1)))
    in_b, in_c = make_slice(pods(0, 99), "app-1", record), make_slice(pods(0, 0, 100), "app-2", record)
    in_b = admitted(in_b, in_b, in_c)
    in_c = admitted(in_c, in_c, in_b)
    assert all(hints_in(in_b, in_c).values())
    last = make_slice(["a0"], "app-3", record, unready=["a0"])
    last = admitted(make_slice(["a0"], "app-3", record), last, in_b, in_c)
    assert hints_in(last) == {"a0": ()}
