import pytest

from webhook.policy.zone_fallback import Decision, ZoneState, decide


@pytest.mark.parametrize(
    ("zone", "labelled", "decision"),
    [
        (ZoneState(None, None), None, Decision(False)),
        (ZoneState(None, 0), True, Decision(True)),
        (ZoneState(None, 0), False, Decision(False)),
        (ZoneState(True, None), None, Decision(True)),
        (ZoneState(True, 99, starved=True), None, Decision(False)),
        (ZoneState(False, None), None, Decision(False)),
        (ZoneState(False, 4), None, Decision(False, 6)),
        (ZoneState(False, 10), True, Decision(True)),
        (ZoneState(False, 10), False, Decision(False, 60)),
    ],
)
def test_decisions(zone, labelled, decision):
    def ask():
        assert labelled is not None, "the pods need not be listed"
        return labelled

    assert decide(zone, ask) == decision
