"""What GitHub code scanning asks of SARIF, beyond the schema."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.objects import make_pod
from tests.support import podwright
from webhook.audit.formats import sarif
from webhook.audit.formats.sarif import file_uri
from webhook.audit.report import Report
from webhook.documents.dump import to_yaml
from webhook.kube.provenance import Provenance
from webhook.kube.workloads import Owner
from webhook.probes.audit.migration import grpc_probe
from webhook.reports import finding
from webhook.reports.finding import Finding, Result, Severity

FAILURE = grpc_probe.assess(Result.FAIL, "migratable", "it can migrate", "migrate it")


def run_of(text):
    [run] = json.loads(text)["runs"]
    return run


def alerts(text):
    """The URI and line of each fingerprint."""
    found = {}
    for result in run_of(text)["results"]:
        place = result["locations"][0]["physicalLocation"]
        fingerprint = result["partialFingerprints"]["primaryLocationLineHash"]
        assert fingerprint not in found
        found[fingerprint] = place["artifactLocation"]["uri"], place["region"]["startLine"]
    return found


@pytest.mark.parametrize(
    ("cwd", "name", "uri"),
    [
        ("repo", "./k8s/../k8s/a.yaml", "k8s/a.yaml"),
        ("repo/k8s", "a.yaml", "k8s/a.yaml"),
        ("repo/k8s", "../b.yaml", "b.yaml"),
        ("repo", "{tmp}/repo/k8s/a.yaml", "k8s/a.yaml"),
        ("plain", "{tmp}/repo/k8s/a.yaml", "k8s/a.yaml"),
        (".", "repo/k8s/a.yaml", "k8s/a.yaml"),
        ("repo", "k8s", "k8s/Chart.yaml"),
        ("repo", "module/a.yaml", "module/a.yaml"),
        ("repo", "inward/a.yaml", "k8s/a.yaml"),
        ("repo", "outward/a.yaml", "outward/a.yaml"),
        ("repo", "c:a b#?%é\udcff.yaml", "c%3Aa%20b%23%3F%25%C3%A9%FF.yaml"),
        ("plain", "{tmp}/plain/a.yaml", "a.yaml"),
        ("repo", "../plain/a b.yaml", "file://{tmp}/plain/a%20b.yaml"),
        ("repo", "/dev/fd/1", "file:///dev/fd/1"),
        ("repo/k8s", "<stdin>", "%3Cstdin%3E"),
    ],
)
def test_uris_start_at_the_repository(tmp_path, monkeypatch, cwd, name, uri):
    for folder in "repo/.git", "repo/k8s", "repo/module/.git", "plain":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "repo/k8s/Chart.yaml").touch()
    (tmp_path / "repo/inward").symlink_to("k8s")
    (tmp_path / "repo/outward").symlink_to("../plain")
    monkeypatch.chdir(tmp_path / cwd)
    assert file_uri(name.format(tmp=tmp_path)) == uri.format(tmp=tmp_path)


def test_fingerprints_outlast_moved_lines_and_another_checkout(tmp_path):
    files = {
        "my app/pods.yaml": to_yaml([make_pod("twin"), make_pod("twin"), make_pod("other")]),
        "my app/check.sh": "grpc_health_probe -addr=:1\n" * 2 + "grpc_health_probe -addr=:2\n",
        "my app/broken.yaml": "kind: Pod\napiVersion: v1\nspec: ]\n",
    }

    def checkout(name, padding):
        (tmp_path / name / "my app").mkdir(parents=True)
        (tmp_path / name / ".git").touch()
        for file, text in files.items():
            (tmp_path / name / file).write_text("#\n" * padding + text)
        return tmp_path / name

    first = alerts(podwright("audit", "-f", ".", "-o", "sarif", cwd=checkout("first", 0) / "my app").stdout)
    second = alerts(podwright("audit", "-f", checkout("second", 8) / "my app", "-o", "sarif").stdout)
    assert len(first) == 7 and {uri for uri, _ in first.values()} == {file.replace(" ", "%20") for file in files}
    assert second == {fingerprint: (uri, line + 8) for fingerprint, (uri, line) in first.items()}


def test_a_finding_keeps_its_fingerprint_when_another_is_mended():
    findings = [Finding(Owner("shop", "Pod", name), FAILURE, file="a.yaml", line=1) for name in "ab"]
    assert alerts(sarif.render(Report(findings[1:]))).keys() < alerts(sarif.render(Report(findings))).keys()


def test_the_same_object_in_two_clusters_is_two_alerts():
    def on(*cluster):
        return alerts(
            sarif.render(Report([Finding(Owner("shop", "Pod", "a"), FAILURE)], provenance=Provenance(*cluster)))
        )

    [place] = (first := on("prod", "https://a:6443/k8s/c-1", "1")).values()
    assert place == ("cluster/a_6443_k8s_c-1/shop/Pod/a", 1)
    assert on("renamed", "https://a:6443/k8s/c-1", "1") == first
    assert len(first | on("prod", "https://a:6443/k8s/c-2", "1") | on("prod", "https://a:6443/k8s/c-1", "2")) == 3


def test_every_rule_has_the_required_texts_and_the_section_that_they_name():
    manual = (Path(__file__).parents[2] / "docs/reference/audit.md").read_text()
    for rule in run_of(sarif.render(Report([])))["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help"))
        assert f"### {rule['id']}\n" in manual


def test_past_githubs_limit_the_worst_stay_and_the_loss_is_stated():
    warning = replace(FAILURE, result=Result.WARN)
    findings = [Finding(Owner("a", "Pod", f"p{n}"), warning, file="a.yaml", line=n + 1) for n in range(25_000)]
    assert not sarif.overflow(Report(findings))
    text = sarif.render(Report([*findings, Finding(Owner("z", "Pod", "last"), FAILURE, file="z.yaml")]))
    run = run_of(text)
    assert (len(run["results"]), run["results"][0]["level"]) == (25_000, "error")
    assert "25,000 of 25,001" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
    assert len(gzip.compress(text.encode(), 1)) < 10_000_000


def test_a_new_rule_has_its_summary_and_comes_after_the_released_ones(monkeypatch):
    @finding.rule("a-new-one", Severity.LOW)
    def new(_):
        """It should hold.

        This is for the reader of the code.
        """

    monkeypatch.setattr(sarif, "RULES", (new, *sarif.RULES))
    rules = run_of(sarif.render(Report([])))["tool"]["driver"]["rules"]
    assert [each["id"] for each in rules[:4]] == ["grpc-probe", "stalled-probe", "unreachable-probe", "refused-pods"]
    assert rules[-1]["shortDescription"] == {"text": "It should hold."}
    assert all(each["shortDescription"]["text"].endswith(".") for each in rules)
