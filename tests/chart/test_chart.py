import json
import re

import pytest
import yaml

from scripts.render_manifests import (
    FACTS,
    MANIFESTS,
    RENDERED,
    RULES,
    facts_template,
    render,
    render_routing,
    rules_template,
    template,
)
from tests.objects import make_pod
from tests.support import ACCOUNT
from tests.support.chart import EVERYTHING
from webhook import names
from webhook.config import Config
from webhook.core.install.config_file import parse_config
from webhook.demo.install import status_page
from webhook.demo.story import ROUTING_MANIFESTS


def test_the_plain_manifests_are_the_charts():
    assert RULES.read_text() == rules_template(), "run `make manifests`"
    assert FACTS.read_text() == facts_template(), "run `make manifests`"
    assert ROUTING_MANIFESTS.read_text() == render_routing(), "run `make manifests`"
    assert RENDERED.read_text() == render(), "run `make manifests`"


def test_the_charts_defaults_are_the_codes():
    [config] = [obj for obj in yaml.safe_load_all(RENDERED.read_text()) if obj and obj["kind"] == "ConfigMap"]
    assert parse_config("chart", config["data"]["config.yaml"]).model_dump() == Config().model_dump()


def test_alerts_have_a_whole_summary_and_use_metrics_that_exist(install):
    rules = yaml.safe_load((MANIFESTS / "chart/alerts.yaml").read_text())["groups"][0]["rules"]
    assert {tuple(rule["annotations"]) for rule in rules} == {("summary",)}
    used = {name for rule in rules for name in re.findall(r"podwright_\w+", rule["expr"])}
    assert used <= set(re.findall(r"# TYPE (\w+)", status_page(install.metrics_port, "/metrics")[1]))


def test_every_option_renders_what_the_api_server_accepts(install):
    objects = [obj for obj in yaml.safe_load_all(template("--set", EVERYTHING).stdout) if obj]
    custom = [obj for obj in objects if obj["apiVersion"].startswith(("cert-manager.io", "monitoring.coreos.com"))]
    assert {obj["kind"] for obj in custom} == {"Certificate", "Issuer", "ServiceMonitor", "PrometheusRule"}
    built_in = yaml.safe_dump_all(obj for obj in objects if obj not in custom)
    assert "networkpolicy" in install.plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=built_in).stdout


@pytest.mark.parametrize(
    "value",
    [
        "replica=1",
        "config.probes.mode=off",
        "config.facts.a.env=1x",
        "tls.mode=secret",
        "config.facts.a.env=K8S_NODE_ZONE",
        "config.facts.a.from=b,config.facts.a.present=c",
    ],
)
def test_a_bad_value_is_refused(value):
    assert template("--set", value).returncode != 0


@pytest.mark.parametrize(
    "patch",
    [
        {"spec": {"containers": [{"name": "app", "image": "other"}]}},
        {"metadata": {"labels": {"new": "x"}}},
        {"metadata": {"labels": {"own": None}}},
        {"metadata": {"annotations": {"own": "changed"}}},
        {"metadata": {"annotations": {names.PROBES: "migrate"}}},
        {"metadata": {"annotations": {names.TOPOLOGY_RECORD: '{"annotations":["own"]}'}}},
        {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}},
        {"metadata": {"finalizers": ["example.com/x"]}},
    ],
    ids=str,
)
def test_the_service_account_may_change_only_its_keys(space, patch):
    space.create(make_pod(labels={"own": "x"}, annotations={"own": "x"}, spec={"schedulerName": "nobody"}))
    space.kubectl(ACCOUNT, "label", "pod", "app", f"{names.ZONE}=a")
    assert "podwright may" in space.kubectl(ACCOUNT, "patch", "pod", "app", "-p", json.dumps(patch), check=False).stderr


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rules/0/resources/-", "secrets"),
        ("clientConfig/url", "https://other.example"),
        ("namespaceSelector", {}),
        ("matchConditions", None),
    ],
)
def test_the_service_account_may_change_only_the_ca_bundle(install, field, value):
    patch = json.dumps([{"op": "add", "path": f"/webhooks/2/{field}", "value": value}])
    arguments = "patch", "mutatingwebhookconfiguration/podwright", "--dry-run=server", "--type=json", "-p", patch
    assert "only caBundle" in install.plane.kubectl(ACCOUNT, *arguments, check=False).stderr
