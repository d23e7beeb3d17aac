import json
import time
from dataclasses import replace

import jsonschema
import pytest
import yaml

from scripts.render_manifests import template
from tests.objects import PLAIN, make_pod, make_workload
from tests.support import Space, podwright
from webhook.audit.formats.policy_report import OPEN_REPORTS, POLICY_REPORT
from webhook.audit.publish import publish, served_kinds
from webhook.audit.report import Report
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.workloads import Owner
from webhook.probes.audit.migration import grpc_probe
from webhook.reports.finding import Finding, Result

KINDS = "policyreports,reports,clusterpolicyreports,clusterreports"


@pytest.fixture(scope="module")
def plane(plane, public):
    for file in (public / "schemas").glob("*.yaml"):
        plane.kubectl("create", "-f", file)
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    plane.add_node("zoneless", {})
    return plane


def versions(plane):
    items = json.loads(plane.kubectl("get", KINDS, "-A", "-o", "json").stdout)["items"]
    return {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each["metadata"]["resourceVersion"]
        for each in items
    }


def test_sarif_validates(public, tmp_path):
    (broken := tmp_path / "broken file.yaml").write_text("[")
    report = json.loads(podwright("audit", "-f", public / "manifests", "-f", broken, "-o", "sarif").stdout)
    jsonschema.validate(report, json.loads((public / "schemas/sarif-schema-2.1.0.json").read_text()))
    results = report["runs"][0]["results"]
    assert results and all(each["locations"][0]["physicalLocation"]["region"]["startLine"] for each in results)


def test_both_kinds_validate_and_publishing_keeps_them_current(plane):
    space, other = Space(plane, {}), Space(plane, {})
    other.create(make_workload(replicas=0))
    space.create(make_workload(replicas=0))
    space.create(make_workload("kept", make_pod(command=[*PLAIN, "-gzip"]), replicas=0))
    for output in "policyreport", "openreports":
        text = podwright("audit", "-A", "-o", output, kubeconfig=plane.kubeconfig).stdout
        assert (
            plane.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=text).stdout.count("\n")
            == 3
        )
        assert all(result["timestamp"]["seconds"] for obj in yaml.safe_load_all(text) for result in obj["results"])
    space.apply({"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": "PolicyReport", "metadata": {"name": "theirs"}})

    def run(*scope):
        return podwright("audit", *scope, "--publish", kubeconfig=plane.kubeconfig).stderr

    assert "6 created" in run("-A")
    header, *rows = (line.split() for line in plane.kubectl("get", "policyreport", "-A").stdout.splitlines())
    assert header[2:7] == ["PASS", "FAIL", "WARN", "ERROR", "SKIP"]
    assert [space.name, "podwright", "0", "1", "1", "0", "0"] in [row[:7] for row in rows]
    before = versions(plane)
    assert "6 unchanged" in run("-A") and versions(plane) == before
    space.kubectl("delete", "deployment", "kept")
    assert "Reports: 2 updated." in run("-n", space.name)
    space.kubectl("delete", "deployment", "app")
    assert "2 deleted, 4 unchanged" in run("-A")
    assert ("PolicyReport", space.name, "theirs") in versions(plane)


def test_a_report_past_the_object_limit_is_stored_in_parts(plane):
    space = Space(plane, {})
    assessment = grpc_probe.assess(Result.FAIL, "migratable", "x" * 200)
    report = Report([Finding(Owner(space.name, "Pod", f"p{n}"), assessment) for n in range(5000)])
    publication = publish(plane.cluster, report, served_kinds(plane.cluster), space.name)
    assert not publication.refusals and publication.actions["created"] >= 6


def test_sarif_of_a_cluster_validates_and_has_a_path_for_every_result(plane, public):
    report = json.loads(podwright("audit", "-A", "-o", "sarif", kubeconfig=plane.kubeconfig).stdout)
    jsonschema.validate(report, json.loads((public / "schemas/sarif-schema-2.1.0.json").read_text()))
    uris = [
        each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in report["runs"][0]["results"]
    ]
    assert f"cluster/127.0.0.1_{plane.cluster.server.rpartition(':')[2]}/Node/zoneless" in uris


def report_on(space, messages):
    assessment = grpc_probe.assess(Result.FAIL, "migratable", "")
    return Report(
        [Finding(Owner(space.name, "Pod", name), replace(assessment, cause=text)) for name, text in messages.items()]
    )


def store(space, api, report, seconds=None):
    """Without `seconds`, as the first release stored it."""
    url = path(f"{api.kind.lower()}s", space.name, version=api.version)
    for obj in api.objects(report):
        for result in obj["results"] if seconds else ():
            result["timestamp"] = {"seconds": seconds, "nanos": 0}
        space.cluster.send("POST", url, body=obj)
    return url


def published(space, api, report):
    return publish(space.cluster, report, [(api, api.kind)], space.name).actions


def seconds_by_pod(space, url):
    results = (result for obj in space.cluster.list(url) for result in obj["results"])
    return {each["resources"][0]["name"]: each["timestamp"]["seconds"] for each in results}


@pytest.mark.parametrize("api", [POLICY_REPORT, OPEN_REPORTS], ids=lambda api: api.kind)
class TestTimestamps:
    def test_only_new_and_changed_results_get_a_new_one_even_across_parts(self, plane, api):
        space, start, third = Space(plane, {}), int(time.time()), "x" * 300_000
        before = {"b": third, "c": third, "d": "old"}
        url = store(space, api, report_on(space, before), seconds=1000)
        assert published(space, api, report_on(space, before)) == {"unchanged": 1}
        after = before | {"a": third, "d": "new"}
        assert published(space, api, report_on(space, after)) == {"updated": 1, "created": 1}
        seconds = seconds_by_pod(space, url)
        assert seconds["b"] == seconds["c"] == 1000 and start <= seconds["a"] == seconds["d"] <= time.time()
        assert published(space, api, report_on(space, before)) == {"updated": 1, "deleted": 1}
        assert seconds_by_pod(space, url)["c"] == 1000

    def test_an_older_replicas_report_gets_them_with_its_first_change(self, plane, api):
        space, start = Space(plane, {}), int(time.time())
        url = store(space, api, report_on(space, {"a": "same", "b": "old"}))
        assert published(space, api, report_on(space, {"a": "same", "b": "old"})) == {"unchanged": 1}
        assert published(space, api, report_on(space, {"a": "same", "b": "new"})) == {"updated": 1}
        assert min(seconds_by_pod(space, url).values()) >= start


def test_the_leader_publishes_on_a_schedule(plane):
    space = Space(plane, {})
    space.create(make_workload(replicas=0))
    LocalInstall(
        plane, "reports: {publishEveryMinutes: 1}", template("--set=config.reports.publishEveryMinutes=1").stdout
    ).start()
    assert wait_for(
        "the reports",
        lambda: (
            {("PolicyReport", space.name, "podwright"), ("Report", space.name, "podwright")} <= versions(plane).keys()
        ),
    )
    stored = json.loads(space.kubectl("get", "policyreport", "podwright", "-o", "json").stdout)
    assert stored["summary"]["error"] == 0 and 0 <= time.time() - stored["results"][0]["timestamp"]["seconds"] < 600
