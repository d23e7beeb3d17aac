"""`audit -o policyreport` and `-o openreports`: the same content under two API groups."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import orjson

from webhook.audit.report import Report
from webhook.documents.dump import to_yaml
from webhook.errors import printable
from webhook.kube.objects import Object
from webhook.reports.finding import Finding, tally

OURS = {"app.kubernetes.io/managed-by": "podwright"}
LARGEST_REPORT = 700_000  # etcd takes 1.5 MiB, and the API server adds to what we send


class ReportApi(NamedTuple):
    version: str
    kind: str

    def kind_for(self, namespace: str | None) -> str:
        return self.kind if namespace else f"Cluster{self.kind}"

    def objects(self, report: Report) -> Iterator[Object]:
        """Without timestamps, so that they change, and are split anew, only when their findings do."""
        for namespace, findings in groupby(report.findings, lambda finding: finding.owner.namespace):
            for number, part in enumerate(_split(list(findings)), start=1):
                metadata: Object = {"name": "podwright" if number == 1 else f"podwright-{number}", "labels": OURS}
                yield {
                    "apiVersion": self.version,
                    "kind": self.kind_for(namespace),
                    "metadata": metadata | ({"namespace": namespace} if namespace else {}),
                    "summary": tally(part),
                    "results": [_result(finding) for finding in part],
                }

    def render(self, report: Report) -> str:
        if not (provenance := report.provenance):
            return to_yaml(self.objects(report))
        cluster = {f"podwright.dev/cluster-{key}": value for key, value in provenance.cluster.items() if value}
        objects = list(self.objects(report))
        for obj in objects:
            obj["metadata"]["annotations"] = cluster
            for result in obj["results"]:
                result["timestamp"] = timestamp(provenance.time)
        return f"# {provenance.heading}\n{to_yaml(objects)}"


POLICY_REPORT = ReportApi("wgpolicyk8s.io/v1alpha2", "PolicyReport")
OPEN_REPORTS = ReportApi("openreports.io/v1alpha1", "Report")


def timestamp(time: datetime) -> Object:
    return {"seconds": int(time.timestamp()), "nanos": 0}


def _split(findings: list[Finding]) -> Iterator[list[Finding]]:
    start = size = 0
    for index, finding in enumerate(findings):
        length = len(orjson.dumps(_result(finding)))
        if size and size + length > LARGEST_REPORT:
            yield findings[start:index]
            start, size = index, 0
        size += length
    yield findings[start:]


def _result(finding: Finding) -> Object:
    assessment, owner = finding.assessment, finding.owner
    resource = {"apiVersion": owner.api_version, "kind": owner.kind, "namespace": owner.namespace, "name": owner.name}
    properties = {
        "resultID": finding.id,
        "reason": assessment.code,
        "fix": str(assessment.next_step),
        "container": assessment.container,
        "image": assessment.image,
        "probe": assessment.probe,
        "count": str(finding.count),
        "optedIn": {True: "true", False: "false", None: ""}[finding.opted_in],
        "evidence": assessment.evidence,
        "file": finding.file and f"{finding.file}:{finding.line or 1}",
    }
    return {
        "source": "podwright",
        "policy": assessment.rule.id,
        "rule": assessment.rule.id,
        "result": assessment.result.value,
        "severity": assessment.rule.severity.value,
        "message": assessment.cause,
        "resources": [{key: printable(value) for key, value in resource.items() if value}],
        "properties": {key: printable(value) for key, value in properties.items() if value},
    }
