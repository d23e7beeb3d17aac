import json

from hypothesis import given
from hypothesis import strategies as st

from webhook.names import TOPOLOGY_RECORD, ZONE
from webhook.topology.rules.record import Record, read_record


def stored(text):
    return read_record({"metadata": {"annotations": {TOPOLOGY_RECORD: text}}})


@given(st.lists(st.sampled_from(["", "a", "b"]), min_size=1, max_size=20))
def test_no_change_is_missed_and_the_first_value_is_never_forgotten(values):
    record = Record()
    for now, old in enumerate(values[:-1], start=1):
        record.note_change(ZONE, old, now)
        record = stored(record.dump())
    for started, value in enumerate(values):
        changed = record.has_changed(ZONE, started, values[-1])
        if started == 0 or len(values) <= 7:
            assert changed == (value != values[-1])
        else:
            assert changed or value == values[-1]
    assert len(record.former.get(ZONE, ())) <= 6


def test_a_record_without_former_values_counts_any_change():
    record = stored(Record(arrived={ZONE: 5}).dump())
    record.note_change(ZONE, "b", 9)
    assert [record.has_changed(ZONE, started, "b") for started in (4, 5, 9)] == [True, False, False]


def test_former_values_only_add_a_key_after_the_list_that_the_admission_policy_reads():
    record = Record(annotations=[ZONE])
    record.note_change(ZONE, "a", 5)
    fields = json.loads(record.dump())
    del fields["former"]
    assert fields == json.loads(Record(annotations=[ZONE], arrived={ZONE: 5}).dump())
    assert record.dump().startswith(f'{{"annotations":["{ZONE}"]')
