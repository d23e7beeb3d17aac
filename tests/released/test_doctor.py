"""What doctor believes of each release is what that release's chart and config say."""

import subprocess
from importlib.metadata import version

import pytest
import yaml

from scripts.render_manifests import helm
from tests.released.history import COMMITS, RECORDS
from tests.released.surface import config_keys
from tests.support import ROOT
from webhook.audit.doctor.permissions import is_needed
from webhook.core.checks.installed_release import installed_release, keys_too_new
from webhook.releases import CURRENT
from webhook.server.permissions import PERMISSIONS

REPORTS = {"reports": {"publishEveryMinutes": 5}}
OPTIONS = {"probes": {"replaceStalled": True}, "zones": {"services": True}}


def rendered(folder, values=None):
    command = [helm(), "template", "podwright", folder / "manifests/chart", "-f", "-"]
    text = subprocess.run(command, input=yaml.dump(values or {}), capture_output=True, text=True, check=True).stdout
    return {obj["kind"]: obj for obj in yaml.safe_load_all(text) if obj}


def release_of(objects):
    return installed_release(objects["MutatingWebhookConfiguration"], objects["Deployment"])


@pytest.mark.parametrize("commit", COMMITS)
def test_each_release_is_told_from_the_others(checkout, commit):
    assert release_of(rendered(checkout(commit))) is COMMITS[commit]
    assert release_of(rendered(checkout(commit), {"image": {"tag": "our-build"}})) is COMMITS[commit]
    assert release_of(rendered(checkout(commit), {"image": {"tag": version("podwright")}})) is CURRENT
    assert release_of(rendered(ROOT)) is CURRENT


@pytest.mark.parametrize(
    ("commit", "config"),
    [
        *((commit, config) for commit in COMMITS for config in ({}, REPORTS)),
        ("3e74e15", OPTIONS),
        ("3e74e15", REPORTS | {"topology": {"labels": False}}),
    ],
    ids=str,
)
def test_doctor_asks_for_exactly_the_rights_that_the_release_gave(checkout, commit, config):
    values = {"config": config, "tls": {"mode": "self-managed"}}
    objects = rendered(checkout(commit), values)
    given = {
        (kind == "Role", verb, resource, name)
        for kind in ("Role", "ClusterRole")
        for rule in objects[kind]["rules"]
        for verb in rule["verbs"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }
    needed = [each for each in PERMISSIONS if each.since <= COMMITS[commit] and is_needed(each, values)]
    assert {
        (each.own_namespace, verb, each.plural, each.name) for each in needed for verb in each.verbs.split()
    } == given


@pytest.mark.parametrize("commit", COMMITS)
def test_a_config_key_is_too_new_exactly_if_the_release_lacked_it(commit):
    known = (RECORDS[commit] / "config_keys.txt").read_text().splitlines()
    for key in (each for each in config_keys() if "=" not in each):
        config = None
        for step in reversed(key.split(".")[1:]):
            config = {step: config}
        assert bool(keys_too_new(config, COMMITS[commit])) == (key not in known), key
