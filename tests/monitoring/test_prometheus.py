"""The chart's dashboard and alert rules in a real Prometheus, through a healthy day and a bad one."""

import json
import os
import re
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from scripts.render_manifests import MANIFESTS, template
from tests.manual.pages import blocks
from tests.monitoring.prometheus import Prometheus
from tests.objects import make_pod
from tests.support import ROOT, unique
from tests.support.kubelet import stall
from tests.support.meters import ScriptedMeter, dialled, install_meter
from tests.support.routing import add_pods, add_service, guarded_space
from tests.support.services import slices
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.zones.meter.protocol import Report

DASHBOARD = json.loads((MANIFESTS / "chart/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
RULES = [
    rule for group in yaml.safe_load((MANIFESTS / "chart/alerts.yaml").read_text())["groups"] for rule in group["rules"]
]
SELECTOR = re.compile(r"\b(\w+_\w+)\b(?!\()(\{.*?\})?")  # a function has a bracket after its name


def rendered(*settings):
    result = template(*(f"--set-json={each}" for each in settings))
    assert result.returncode == 0, result.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout) if each}


@pytest.fixture(scope="module")
def running():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def story(plane, running):
    """Prometheus at the end, and its rules as they stood at each stage."""
    install, space = install_meter(plane), guarded_space(plane)
    nodes = [each["metadata"]["name"] for each in plane.cluster.list(path("nodes"))]
    meters = {node: running.enter_context(ScriptedMeter(plane.cluster, node)) for node in nodes}
    prometheus = Prometheus(install, rendered("alerts.enabled=true")["PrometheusRule", "podwright"]["spec"])

    def create_pods_until(query, **spec):
        """A counter has a rate only once it has been scraped with two values."""
        wait_for(query, lambda: space.create(make_pod(unique("app"), spec=spec)) and prometheus.now(query), 30)

    wait_for("a leader", lambda: prometheus.now("podwright_leader == 1"), 30)
    create_pods_until('rate(podwright_facts_total{source="binding"}[1m]) > 0')
    add_pods(space, (1, 1, 1), "server")
    service = add_service(space, selector={"app": "server"})
    wait_for("hints", lambda: prometheus.now('podwright_routed_services{state="hinted"} == 1'), 30)
    meters["worker-a"].report = Report(service=dialled(service, space.pods("app=server"), 1000, 1))
    wait_for("traffic", lambda: prometheus.now("rate(podwright_zone_bytes_total[1m]) > 0"), 30)
    healthy = prometheus.rules()

    stall(space, space.create(make_pod("stuck", spec={"nodeName": "worker-a"})))
    plane.add_node("no-zone", {})
    running.enter_context(ScriptedMeter(plane.cluster, "no-zone"))
    create_pods_until('rate(podwright_facts_total{result="missing"}[1m]) > 0', nodeName="no-zone")
    wait_for("the stall", lambda: prometheus.now("podwright_stalled_probes_total > 0"), 30)
    harmed = prometheus.rules()

    meters["worker-c"].__exit__()
    meters["worker-b"].report = Report(is_bypassed=True)
    wait_for("both gaps", lambda: prometheus.now('count(podwright_meter_nodes{state!="seen"}) == 2'), 30)
    blind = prometheus.rules()
    running.close()

    def write_a_slice_until_the_alert_starts():
        space.cluster.merge(space.url("endpointslices", slices(space)[0]["metadata"]["name"]), {})
        return "PodwrightSlowsEndpoints" in active(prometheus.rules())

    os.kill(install.process.child.pid, signal.SIGSTOP)
    wait_for("the alert on a webhook that hangs", write_a_slice_until_the_alert_starts, 60)

    install.stop()
    create_pods_until("rate(apiserver_admission_webhook_fail_open_count[1m]) > 0", nodeName="worker-a")
    return SimpleNamespace(prometheus=prometheus, healthy=healthy, harmed=harmed, blind=blind, down=prometheus.rules())


def active(rules):
    return {name: rule["state"] for name, rule in rules.items() if rule["state"] != "inactive"}


def test_every_rule_loads_and_evaluates(story):
    for rules in story.healthy, story.harmed, story.down:
        assert {name: rule["health"] for name, rule in rules.items()} == {rule["alert"]: "ok" for rule in RULES}


def test_a_healthy_install_is_quiet(story):
    assert active(story.healthy) == {}


def test_a_stalled_probe_fires_and_a_missing_fact_is_named(story):
    assert active(story.harmed) == {"PodwrightRewrittenProbeNeverPassed": "firing", "PodwrightFactsMissing": "pending"}
    summaries = [each["annotations"]["summary"] for each in story.harmed["PodwrightFactsMissing"]["alerts"]]
    assert any("without topology.kubernetes.io/zone." in each for each in summaries)


def test_nodes_whose_traffic_is_not_seen_start_an_alert_that_names_the_cause(story):
    alerts = story.blind["PodwrightTrafficNotSeen"]["alerts"]
    assert {each["labels"]["state"] for each in alerts} == {"no-meter", "bypassed"}


def test_the_dashboard_and_the_months_total_leave_out_what_stays_in_its_zone(story):
    [panel] = [each["expr"] for each in TARGETS if "client_zone" in each.get("legendFormat", "")]
    [month] = blocks(ROOT / "docs/reference/monitoring.md", "promql")
    for query in panel.replace("$__rate_interval", "1m"), month:
        pairs = {(each["client_zone"][-1], each["server_zone"][-1]) for each in story.prometheus.so_far(query)}
        assert pairs == {("a", "b"), ("a", "c")}


def test_an_outage_starts_the_clock_of_its_alerts(story):
    assert active(story.down).items() >= {"PodwrightDown": "pending", "PodwrightFailingOpen": "pending"}.items()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_a_rule_names_only_series_and_labels_that_exist(story, rule):
    """A quiet rule looks the same as a misspelt one."""
    grouped = set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", rule["expr"]))))
    selectors = SELECTOR.findall(rule["expr"])
    assert selectors and set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= grouped
    for selector in selectors:
        series = story.prometheus.so_far("".join(selector))
        assert series and all(grouped <= labels.keys() for labels in series)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: SELECTOR.search(target["expr"])[1])
def test_a_query_has_data_and_the_labels_of_its_legend(story, target):
    series = story.prometheus.so_far(target["expr"].replace("$__rate_interval", "1m"))
    in_legend = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
    assert series and all(in_legend <= labels.keys() for labels in series)


def test_every_panel_asks_the_chosen_data_source():
    [variable] = DASHBOARD["templating"]["list"]
    assert (variable["type"], variable["query"]) == ("datasource", "prometheus")
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {f"${{{variable['name']}}}"}


@pytest.mark.parametrize(("labels", "expected"), [({}, {"grafana_dashboard": "1"}), ({"own": "yes"}, {"own": "yes"})])
def test_the_chart_hands_the_dashboard_to_the_sidecar(plane, labels, expected):
    found = rendered("dashboard.enabled=true", f"dashboard.labels={json.dumps(labels)}")[
        "ConfigMap", "podwright-dashboard"
    ]
    assert json.loads(found["data"]["podwright.json"]) == DASHBOARD
    assert {key: value for key, value in found["metadata"]["labels"].items() if "/" not in key} == expected
    found["metadata"]["namespace"] = "default"
    plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(found))


@pytest.mark.parametrize("settings", [[], ["dashboard=null"], ["dashboard.enabled=true", "enabled=false"]], ids=str)
def test_no_dashboard_unless_asked_for(settings):
    """After `helm upgrade --reuse-values` from the released chart, the value is absent."""
    assert ("ConfigMap", "podwright-dashboard") not in rendered(*settings)
