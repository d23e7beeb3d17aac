import pytest

from tests.objects import admitted, make_pod, make_view
from tests.support.evidence import NOW, at
from webhook import names
from webhook.core.rules.owner_conflicts import MOST_OWNERS, NO_CONFLICTS, OwnerConflict, StepBackStage, load_conflicts
from webhook.core.rules.replacements import next_conflict

SPECS, PODS, RESUMED = StepBackStage
PLAIN = make_pod(command=None, creationTimestamp=at(0))
CHANGED = admitted(PLAIN)
ANNOTATED = make_pod(command=None, creationTimestamp=at(0), annotations={names.TOPOLOGY_RECORD: "{}"})


@pytest.mark.parametrize(
    ("known", "pod", "in_a_row", "lifetime", "want"),
    [
        (None, CHANGED, 2, 1, None),
        (None, CHANGED, 3, 200, SPECS),
        (None, ANNOTATED, 3, 1, PODS),
        (None, PLAIN, 9, 1, None),
        (SPECS, CHANGED, 9, 1, None),
        (SPECS, ANNOTATED, 1, 1, None),
        (SPECS, ANNOTATED, 2, 1, PODS),
        (SPECS, ANNOTATED, 2, 100, None),  # far less often than with our change
        (SPECS, PLAIN, 2, 1, RESUMED),
        (PODS, PLAIN, 2, 1, RESUMED),
        (RESUMED, CHANGED, 9, 1, None),
    ],
)
def test_each_stage(known, pod, in_a_row, lifetime, want):
    conflict = next_conflict(pod, in_a_row, known and OwnerConflict(known, NOW + 60, 2), make_view(), NOW + lifetime)
    assert (conflict and conflict.stage) == want


def test_a_crowded_namespace_pushes_out_only_its_own_owners_and_the_rest_expire():
    changes = {("n" * 63, f"{at:016}"): OwnerConflict(PODS, NOW + 100, 1) for at in range(MOST_OWNERS + 5)}
    changes["quiet", "1"] = OwnerConflict(SPECS, NOW + 10, 1)
    text = NO_CONFLICTS.updated(changes, NOW).dump()
    stored = load_conflicts(text)
    assert len(stored.by_owner) == MOST_OWNERS and ("quiet", "1") in stored.by_owner and len(text) < 120_000
    assert ("quiet", "1") not in stored.updated({}, NOW + 50).by_owner


@pytest.mark.parametrize("text", ["", "[]", '{"owners": [[1]]}', '{"owners": [["a", "b", "later-stage", 1, 1]]}'])
def test_damage_means_no_conflicts(text):
    assert not load_conflicts(text).by_owner
