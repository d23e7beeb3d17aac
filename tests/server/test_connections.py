"""Which connections give way when callers hold too many, or too many bytes."""

import pytest

from webhook.server.connections import LARGE_REQUEST, MOST_CONNECTIONS, MOST_UNANSWERED_BYTES, ConnectionLimits


class Connection:
    closing = aborted = False

    def is_closing(self):
        return self.closing

    def abort(self):
        self.closing = self.aborted = True


def opened(limits, count):
    connections = [Connection() for _ in range(count)]
    for each in connections:
        limits.opened(each)
    return connections


def dropped(connections):
    return [index for index, each in enumerate(connections) if each.aborted]


@pytest.mark.parametrize(("busy", "gives_way"), [(0, 0), (2, 2), (MOST_CONNECTIONS, 0)])
def test_the_oldest_idle_connection_gives_way_before_a_busy_one(busy, gives_way):
    connections = opened(limits := ConnectionLimits(), MOST_CONNECTIONS)
    for each in connections[:busy]:
        limits.received(each, 1)
    assert dropped(connections) == []
    opened(limits, 1)
    assert dropped(connections) == [gives_way]


@pytest.mark.parametrize(("closing", "want"), [(False, [1]), (True, [])])
def test_an_answered_connection_counts_as_the_youngest_until_it_closes(closing, want):
    connections = opened(limits := ConnectionLimits(), MOST_CONNECTIONS)
    limits.received(connections[0], 1)
    connections[0].closing = closing
    limits.answered(connections[0])
    opened(limits, 1)
    assert dropped(connections) == want


def test_a_large_request_gives_way_before_an_older_small_one():
    small, large, young = connections = opened(limits := ConnectionLimits(), 3)
    limits.received(small, LARGE_REQUEST)
    limits.received(large, MOST_UNANSWERED_BYTES - LARGE_REQUEST)
    assert dropped(connections) == []
    limits.received(young, 1)
    assert dropped(connections) == [1]


def test_bytes_add_up_until_they_are_answered():
    [connection] = opened(limits := ConnectionLimits(), 1)
    for _ in range(2):
        limits.received(connection, MOST_UNANSWERED_BYTES - 1)
        limits.received(connection, 1)
        assert limits.held_by(connection) == MOST_UNANSWERED_BYTES
        limits.answered(connection)
    assert not connection.aborted
