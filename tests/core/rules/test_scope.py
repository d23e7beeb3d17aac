"""Opt-outs, and the warnings about settings that do not do what they seem to."""

import pytest

from tests.objects import make_pod, make_workload, owned_by
from webhook import names
from webhook.config import Config
from webhook.core.rules.scope import (
    misplaced_settings,
    probe_mode,
    replaced_annotations,
    requiring_proof,
    setting_warnings,
    skips_owner,
)


def namespace(labels):
    return {"metadata": {"name": "shop", "labels": labels}}


@pytest.mark.parametrize(
    ("listed", "skipped"),
    [(["ReplicaSet"], True), (["ReplicaSet.apps"], True), (["ReplicaSet.example.com"], False), ([], False)],
)
def test_an_owner_is_skipped_by_its_kind_with_or_without_its_group(listed, skipped):
    config = Config.model_validate({"skipOwners": listed})
    assert skips_owner(make_pod(ownerReferences=owned_by("a")), config) is skipped
    assert not skips_owner(make_pod(), config)


@pytest.mark.parametrize("mode", ["declared", "verified", "keep", "misspelt"])
def test_asking_for_proof_means_the_mode_verified(mode):
    assert probe_mode(requiring_proof(namespace({names.PROBES: mode})), Config()) == "verified"


@pytest.mark.parametrize(
    ("place", "key", "right"),
    [
        ("annotation", names.TOPOLOGY, ["skip"]),
        ("annotation", names.PROBES, ["keep", "migrate"]),
        ("annotation", names.SCALE_DOWN, ["balanced"]),
        ("namespace label", names.PROBES, ["keep", "verified", "declared"]),
        ("namespace label", names.TOPOLOGY, ["skip", "require"]),
    ],
)
def test_only_a_misspelt_value_gets_a_warning(place, key, right):
    def warnings(value):
        annotations, labels = ({key: value}, {}) if place == "annotation" else ({}, {key: value})
        return setting_warnings(make_pod(annotations=annotations), namespace(labels))

    [warning] = warnings("true")
    assert warning.startswith(f"{place} {key} must be")
    assert not any(map(warnings, right))


@pytest.mark.parametrize(
    ("annotations", "labels", "warned"),
    [
        ({}, {}, True),
        ({names.TOPOLOGY_RECORD: "{}"}, {}, False),
        ({names.TOPOLOGY: "skip"}, {}, False),
        ({}, {names.TOPOLOGY: "skip"}, False),
    ],
)
def test_an_authors_zone_gets_a_warning_only_where_it_will_be_replaced(annotations, labels, warned):
    pod = make_pod(annotations={names.ZONE: "mine", **annotations})
    assert bool(replaced_annotations(pod, namespace(labels), Config())) is warned


@pytest.mark.parametrize("key", [names.TOPOLOGY, names.PROBES, names.SCALE_DOWN])
def test_a_setting_belongs_on_the_pod_and_not_on_its_workload(key):
    pod = make_pod(annotations={key: "any"})
    assert misplaced_settings(pod) == misplaced_settings(make_workload(pod=pod)) == []
    [warning] = misplaced_settings(make_workload() | {"metadata": pod["metadata"]})
    assert key in warning
