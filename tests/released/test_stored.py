"""What each release stored opens whole."""

import json
import re
from copy import deepcopy
from datetime import datetime, timedelta

import pytest
import yaml

from tests.released.history import RECORDS
from tests.released.live import OWN_AFFINITY
from webhook import names
from webhook.config import Config
from webhook.core.certificates import issue
from webhook.core.evidence import stored_text
from webhook.core.install.config_file import load_config
from webhook.core.rules.reapply import repair_reapplied
from webhook.probes.rules.evidence import load_evidence, subject_of
from webhook.probes.rules.record import read_probe_record, rewritten_probes
from webhook.server.tls import rotation
from webhook.topology.rules.record import read_record
from webhook.zones.rules.ceilings import UNKNOWN
from webhook.zones.rules.ceilings import read_record as read_clients_record
from webhook.zones.rules.managed_services import fingerprint, is_managed, wanted_service, was_redirected
from webhook.zones.rules.scale_down import replica_of
from webhook.zones.rules.slices import read_slice

STORED = {name: json.loads((folder / "stored.json").read_text()) for name, folder in RECORDS.items()}


def releases_with(sample):
    return pytest.mark.parametrize("stored", [name for name in STORED if sample in STORED[name]], indirect=True)


@pytest.fixture(params=STORED)
def stored(request):
    return STORED[request.param]


def annotation(pod, key):
    return json.loads(pod["metadata"]["annotations"][key])


def holds(today, released):
    """Whether everything in `released` is still there. Mappings may have gained keys."""
    if isinstance(released, dict):
        return all(key in today and holds(today[key], value) for key, value in released.items())
    return today == released


def without_version(stored):
    return {key: value for key, value in stored.items() if key != "version"}


def test_the_topology_record(stored):
    for pod in stored["late pod"], stored["rewritten pod"]:
        released = annotation(pod, "podwright.dev/topology-record")
        assert holds(json.loads(read_record(pod).dump()), without_version(released))


def test_the_probe_record(stored):
    pod = stored["rewritten pod"]
    released = annotation(pod, "podwright.dev/original-probes")
    assert holds(json.loads(read_probe_record(pod).dump()), without_version(released))
    assert [found.original for found in rewritten_probes(pod)] == [released["probes"]["app"]["readinessProbe"]]


def test_the_evidence_opens_and_still_speaks_of_the_same_pod(stored):
    config_map, pod = stored["evidence"], stored["late pod"]
    rows = json.loads(config_map["data"]["evidence.json"])["observations"]
    evidence, damage = load_evidence(stored_text(config_map), now=max(seen for *_, seen in rows))
    assert (config_map["metadata"]["name"], damage) == (names.EVIDENCE, "")
    assert [each.row() for each in evidence.observations.values()] == rows
    [container] = pod["spec"]["containers"]
    subject = subject_of(pod["metadata"]["namespace"], pod, container, container["ports"][0]["containerPort"], Config())
    assert evidence.about(subject).result == "proved"


@releases_with("chart's config")
def test_the_config_that_the_chart_wrote(stored, tmp_path):
    (tmp_path / "config.yaml").write_text(stored["chart's config"])
    config = load_config(tmp_path / "config.yaml").model_dump(by_alias=True)
    assert holds(config, yaml.safe_load(stored["chart's config"]))


@releases_with("config")
def test_the_config_file(stored, tmp_path):
    (tmp_path / "config.yaml").write_text(stored["config"]["text"])
    config = load_config(tmp_path / "config.yaml").model_dump(by_alias=True)
    assert holds(config, stored["config"]["meaning"])
    assert config["facts"].keys() == stored["config"]["meaning"]["facts"].keys()


def test_a_renewal_goes_on_from_the_certificate_secret(stored):
    """The sample has only the PEM labels of keys and certificates, so those are made here."""
    layout, host = stored["secret"], "podwright.podwright-system.svc"
    since = datetime.fromisoformat(layout["since"])
    old, new = issue([host], since), issue([host], since)
    made = {"ca.crt": old.ca + new.ca, "tls.crt": old.certificate, "tls.key": old.key}
    made |= {"next.crt": new.certificate, "next.key": new.key}
    assert all(re.findall(r"-----BEGIN (.*)-----", pem.decode()) == layout[key] for key, pem in made.items())
    data = {key: made.get(key) or text.encode() for key, text in layout.items()}

    def step_after(waited):
        return rotation.next_update(data, {}, host, since + waited, published=True, forced=False)

    assert step_after(timedelta(seconds=1)) is None
    switched = {"version": data["version"], "ca.crt": data["ca.crt"], "tls.crt": new.certificate, "tls.key": new.key}
    assert holds(step_after(timedelta(minutes=5)).data, switched)


@releases_with("managed Service")
def test_a_per_zone_service_is_still_ours_and_up_to_date(stored):
    parent, child, zones = stored["parent Service"], stored["managed Service"], Config().zones
    assert is_managed(child) and not was_redirected(child)
    assert fingerprint(child, zones) == fingerprint(parent, zones)
    wanted = wanted_service(parent, child["metadata"]["labels"][names.ZONE], True, zones)
    for field in "name", "labels", "ownerReferences":
        assert wanted["metadata"][field] == child["metadata"][field]
    assert wanted["spec"]["selector"] == child["spec"]["selector"]


@releases_with("balanced pod")
def test_a_deletion_cost_is_still_ours(stored):
    replica = replica_of(stored["balanced pod"], "eu-west-1a")
    assert (replica.cost, replica.ours, replica.balanced) == (-1, True, True)


@releases_with("routed slice")
def test_a_slice_with_a_clients_record_of_version_1_is_still_routed_for_unknown_clients(stored):
    routed = read_slice(stored["routed slice"])
    assert routed.is_routed and read_clients_record(routed.record) == UNKNOWN
    assert [each.hint for each in routed.servers] == [("eu-west-1a",), ("eu-west-1b",), ("eu-west-1c",)]


@releases_with("steered pod")
def test_the_affinity_digest_still_mends_a_second_apply(stored):
    pod, applied = stored["steered pod"], deepcopy(stored["steered pod"])
    applied["spec"]["affinity"] = {"nodeAffinity": OWN_AFFINITY}
    assert applied != pod
    assert repair_reapplied(applied, pod).result == pod
