"""Which connections give way when callers hold too many, or too many bytes."""

import pytest

from webhook.server.connections import LARGE_REQUEST, MOST_CONNECTIONS, MOST_UNANSWERED_BYTES, Ledger


class Connection:
    closing = aborted = False

    def is_closing(self):
        return self.closing

    def abort(self):
        self.closing = self.aborted = True


def opened(ledger, count):
    connections = [Connection() for _ in range(count)]
    for each in connections:
        ledger.opened(each)
    return connections


def dropped(connections):
    return [index for index, each in enumerate(connections) if each.aborted]


@pytest.mark.parametrize(("busy", "gives_way"), [(0, 0), (2, 2), (MOST_CONNECTIONS, 0)])
def test_the_oldest_idle_connection_gives_way_before_a_busy_one(busy, gives_way):
    connections = opened(ledger := Ledger(), MOST_CONNECTIONS)
    for each in connections[:busy]:
        ledger.received(each, 1)
    assert dropped(connections) == []
    opened(ledger, 1)
    assert dropped(connections) == [gives_way]


@pytest.mark.parametrize(("closing", "want"), [(False, [1]), (True, [])])
def test_an_answered_connection_counts_as_the_youngest_until_it_closes(closing, want):
    connections = opened(ledger := Ledger(), MOST_CONNECTIONS)
    ledger.received(connections[0], 1)
    connections[0].closing = closing
    ledger.answered(connections[0])
    opened(ledger, 1)
    assert dropped(connections) == want


def test_a_large_request_gives_way_before_an_older_small_one():
    small, large, young = connections = opened(ledger := Ledger(), 3)
    ledger.received(small, LARGE_REQUEST)
    ledger.received(large, MOST_UNANSWERED_BYTES - LARGE_REQUEST)
    assert dropped(connections) == []
    ledger.received(young, 1)
    assert dropped(connections) == [1]


def test_bytes_add_up_until_they_are_answered():
    [connection] = opened(ledger := Ledger(), 1)
    for _ in range(2):
        ledger.received(connection, MOST_UNANSWERED_BYTES - 1)
        ledger.received(connection, 1)
        assert ledger.held_by(connection) == MOST_UNANSWERED_BYTES
        ledger.answered(connection)
    assert not connection.aborted
