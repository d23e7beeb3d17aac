"""Auditing manifests."""

from collections.abc import Callable, Iterator

from webhook.audit import rules
from webhook.audit.finding import AuditedPod, Finding, Owner, Remark, Report
from webhook.audit.workloads import is_selected, replicas_of
from webhook.files.manifests import Inputs, Resource
from webhook.policy.probes.verdict import Setting
from webhook.policy.selectors import parse_selector


def audit_files(inputs: Inputs, setting_for: Callable[[Resource], Setting], selector: str | None) -> Report:
    matches = parse_selector(selector)
    findings: list[Finding] = []
    for resource in inputs.resources():
        if is_selected(resource.data, matches):
            findings += _audit(resource, setting_for(resource))
    for error in inputs.errors:
        remark = Remark(rules.unreadable.RULE, "error", "broken-file", error.cause, "mend the file")
        findings.append(Finding(Owner("", "File", error.file), remark, file=error.file, line=error.line or 0))
    return Report(findings)


def _audit(resource: Resource, setting: Setting) -> Iterator[Finding]:
    obj = resource.data
    owner = Owner(setting.namespace["metadata"]["name"], obj["kind"], resource.name, str(obj.get("apiVersion") or ""))
    remarks = list(rules.check_object(obj, setting.config))
    for path, template in resource.templates:
        remarks += [
            remark._replace(path=path + remark.path) for remark in rules.check_pod(AuditedPod(template, setting))
        ]
    for remark in remarks:
        if resource.helm_source:
            remark = remark._replace(message=f"{remark.message} (from {resource.helm_source})")
        yield Finding(owner, remark, replicas_of(obj), file=resource.file, line=resource.line(remark.path))
