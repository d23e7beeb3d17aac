import json
import shutil

import orjson
import pytest
from playwright.sync_api import sync_playwright

from tests.objects import PLAIN, make_pod
from tests.support import podwright
from webhook.audit.formats.policy_report import LARGEST_REPORT, POLICY_REPORT
from webhook.audit.report import Report
from webhook.documents.dump import to_yaml
from webhook.kube.workloads import Owner
from webhook.probes.audit.migration import grpc_probe
from webhook.reports.finding import Finding, Result

MARKUP = '</td><img src="http://127.0.0.1:1/x" onerror="document.title=1"><script>document.title=2</script>'
PODS = [
    make_pod("plain", namespace="shop"),
    make_pod("markup", namespace="shop", command=[*PLAIN, "-tls", f"-service={MARKUP}"]),
    make_pod("undeclared", namespace="bank", container={"ports": []}),
]


def audit(pods, *arguments):
    return podwright("audit", "-f", "-", *arguments, stdin=to_yaml(pods))


def test_json_has_file_line_and_stable_order_and_ids():
    findings, reordered = (json.loads(audit(pods, "-o", "json").stdout)["findings"] for pods in (PODS, PODS[::-1]))
    assert [each["id"] for each in findings] == [each["id"] for each in reordered]
    assert [(each["name"], each["result"]) for each in findings] == [
        ("undeclared", "warn"),
        ("markup", "skip"),
        ("plain", "fail"),
    ]
    assert {to_yaml(PODS).splitlines()[each["line"] - 1].strip() for each in findings} == {"readinessProbe:"}


def test_findings_in_piped_helm_output_point_at_the_template():
    rendered = f"---\n# Source: shop/templates/app.yaml\n{to_yaml(PODS[:1])}"
    [result] = json.loads(podwright("audit", "-f", "-", "-o", "sarif", stdin=rendered).stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "shop/templates/app.yaml"}
    assert result["message"]["text"].endswith("run `podwright migrate --write` on the chart's folder")


@pytest.mark.parametrize(
    ("pods", "threshold", "code"),
    [(PODS, "fail", 1), (PODS, "never", 0), (PODS[1:], "fail", 0), (PODS[1:], "warn", 1), ([], "fail", 2)],
)
def test_exit_codes(pods, threshold, code):
    assert audit(pods, "--fail-on", threshold).returncode == code


def test_a_large_report_is_split_and_loses_nothing():
    assessment = grpc_probe.assess(Result.FAIL, "migratable", "x" * 300)
    parts = list(
        POLICY_REPORT.objects(Report([Finding(Owner("shop", "Pod", f"p{n}"), assessment) for n in range(4000)]))
    )
    assert [part["metadata"]["name"] for part in parts[:2]] == ["podwright", "podwright-2"]
    assert sum(len(part["results"]) for part in parts) == sum(part["summary"]["fail"] for part in parts) == 4000
    assert max(len(orjson.dumps(part)) for part in parts) < LARGEST_REPORT * 1.01


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH; CI installs it")
def test_html_in_a_real_browser(tmp_path):
    (file := tmp_path / "report.html").write_text(audit(PODS, "-o", "html").stdout)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        rows = page.locator("#findings tbody tr:visible")
        assert rows.count() == 3
        page.select_option("[name=namespace]", "shop")
        assert rows.count() == 2
        page.fill("[name=text]", "TRANSPORT")
        assert MARKUP in rows.inner_text()
        page.select_option("[name=result]", "fail")
        assert (rows.count(), page.locator("output").inner_text()) == (0, "0 of 3")
        assert (requests, page.title()) == ([file.as_uri()], "podwright audit")


def test_the_view_by_image_says_what_is_in_the_way():
    native = {"readinessProbe": {"grpc": {"port": 50051}}}
    hook = {"lifecycle": {"preStop": {"exec": {"command": PLAIN}}}}
    pods = [
        make_pod("a", container=native | {"image": "registry.example/free:1"}),
        make_pod("b", container=native | {"image": "mixed:1"}),
        make_pod("c", container={"image": "mixed:2"}),
        make_pod("d", container=native | hook | {"image": "hooked"}),
        make_pod("e", container=native | {"image": "scripted", "livenessProbe": {"exec": {"command": ["/live.sh"]}}}),
    ]

    def images(pods):
        return [" ".join(line.split()) for line in audit(pods).stdout.split("BLOCKED BY\n")[1].splitlines()[:4]]

    assert images(pods) == [
        "hooked blocked hook (1)",
        "mixed blocked migratable (1)",
        "registry.example/free free -",
        "scripted blocked script (1)",
    ]
    assert not any(" free " in line for line in images([*pods, make_pod("f", container={"image": "${IMAGE}"})]))
    findings = json.loads(audit(pods, "-o", "json").stdout)["findings"]
    assert {each["image"] for each in findings if each["name"] == "c"} == {"mixed:2"}
    assert 'mixed</td><td><span class="tag warn">blocked' in audit(pods, "-o", "html").stdout
