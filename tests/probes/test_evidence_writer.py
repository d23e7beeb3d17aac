import pytest

from webhook.probes.evidence_writer import UnsavedEvidence
from webhook.probes.rules.evidence import Reachability, Subject

SERVER = Subject("shop", "app:1", 50051, "digest")


def test_a_result_that_is_found_during_a_save_is_saved_next():
    unsaved, written = UnsavedEvidence(), []
    unsaved.add(SERVER, Reachability.PROVED)
    unsaved.save(lambda _: unsaved.add(SERVER, Reachability.UNREACHABLE))
    unsaved.save(written.append)
    unsaved.save(written.append)
    assert written == [{SERVER: Reachability.UNREACHABLE}]


def test_a_failed_save_loses_nothing():
    unsaved = UnsavedEvidence()
    unsaved.add(SERVER, Reachability.PROVED)
    with pytest.raises(ZeroDivisionError):
        unsaved.save(lambda _: 1 / 0)
    assert unsaved.get(SERVER) is Reachability.PROVED
