"""Auditing manifests."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from webhook import names
from webhook.audit import rules
from webhook.audit.report import Report
from webhook.audit.workloads import is_selected
from webhook.core.checks.subjects import AuditedObject, AuditedPod
from webhook.core.rules.namespace import NamespaceView
from webhook.documents.text import FileError
from webhook.files.audit import binary_use
from webhook.files.migrate.migration import Migrator, seeing_files
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import Contents
from webhook.files.sources.mentions import Mention
from webhook.files.sources.objects import service_error
from webhook.files.sources.resource import Resource
from webhook.kube.objects import FieldPath, dig
from webhook.kube.selectors import parse_selector
from webhook.kube.workloads import Owner, replicas_of
from webhook.probes.audit import grpc_probe
from webhook.reports.finding import Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit.label_needs import LabelNeeds
from webhook.zones.audit.routing import Routing

Fixes = dict[tuple[Resource, FieldPath], str]


def audit_files(inputs: Inputs, view_of: Callable[[str], NamespaceView], selector: str | None) -> Report:
    matches, view_of = parse_selector(selector), seeing_files(inputs, view_of)
    migrator = Migrator(inputs, view_of)
    findings: list[Finding] = []
    for contents in inputs.contents:
        fixes = _fixes_by_hand(migrator, contents)
        for resource in contents.resources:
            if is_selected(resource.data, matches):
                findings += _audit(inputs, resource, view_of(resource.namespace), fixes)
    if not selector:  # a selector shows only a part
        findings += _audit_routing(inputs, view_of)
        findings += _mentions(inputs, findings)
    findings += map(_broken_file, inputs.errors)
    findings += map(_unread_chart, {use.file: use for use in reversed(inputs.unread_mentions)}.values())
    return Report(findings)


def _mentions(inputs: Inputs, findings: list[Finding]) -> list[Finding]:
    in_containers = {
        (each.file, each.assessment.image)
        for each in findings
        if each.assessment.rule == binary_use.RULE and each.assessment.result is Result.WARN
    }
    return [
        Finding(
            Owner("", "File", f"{use.file}:{use.line}"), binary_use.in_other_file(use), file=use.file, line=use.line
        )
        for use in inputs.unexplained()
        if (use.file, use.image) not in in_containers
    ]


def _broken_file(error: FileError) -> Finding:
    assessment = rules.unreadable.RULE.assess(Result.ERROR, "broken-file", error.cause, "mend the file")
    return Finding(Owner("", "File", error.file), assessment, file=error.file, line=error.line or 0)


def _unread_chart(use: Mention) -> Finding:
    message = "it names grpc_health_probe, and its chart could not be rendered"
    assessment = rules.unreadable.RULE.assess(Result.ERROR, "unread-chart", message, use.next_step)
    return Finding(Owner("", "File", use.file), assessment, file=use.file, line=use.line)


def _owner_of(resource: Resource, view: NamespaceView) -> Owner:
    obj = resource.data
    return Owner(view.namespace["metadata"]["name"], obj["kind"], resource.name, str(obj.get("apiVersion") or ""))


def _audit_routing(inputs: Inputs, view_of: Callable[[str], NamespaceView]) -> Iterator[Finding]:
    resources = {_owner_of(each, view_of(each.namespace)): each for each in inputs.resources()}
    views = {owner.namespace: view_of(each.namespace) for owner, each in resources.items()}
    routings = {name: Routing(view, LabelNeeds(view.config.withheld_labels)) for name, view in views.items()}
    parents = {str(dig(each.data, "metadata", "labels", names.ZONE_OF)) for each in resources.values()}
    for owner in sorted(resources, key=lambda each: each.kind != "Service"):  # Services first
        resource, routing = resources[owner], routings[owner.namespace]
        if owner.kind == "Service" and (error := service_error(resource)):
            if resource.is_service and (
                owner.name in parents or "podwright.dev/" in str(resource.data.get("metadata"))
            ):
                yield _broken_file(error)
        else:
            templates = {path: template for path, template in resource.templates if path not in resource.loose}
            routing.label_needs.add_object(owner, resource.data, templates.items())
            if owner.kind == "Service":
                routing.add_service(owner, resource.data)
            for template in templates.values():
                routing.balance.add_template(owner, owner, template)
    for routing in routings.values():
        for assessment in rules.check(routing):
            assert assessment.about
            owner = assessment.about
            origin = resources[owner].origin
            file, line = origin.locate(assessment.path)
            yield Finding(owner, assessment, file=file, line=line, link=origin.link(assessment.path))


def _fixes_by_hand(migrator: Migrator, contents: Contents) -> Fixes:
    """For the migratable probes that `migrate --write` would not change."""
    fixes: Fixes = {}
    with suppress(FileError):  # migrate will say so itself
        for decision in migrator.migrate(contents).decisions:
            if decision.obstacle:
                fixes[decision.resource, decision.path] = f"migrate leaves it: {decision.obstacle}"
            elif decision.change and (advice := decision.resource.origin.advice(decision.change)):
                fixes[decision.resource, decision.path] = advice
    return fixes


def _audit(inputs: Inputs, resource: Resource, view: NamespaceView, fixes: Fixes) -> Iterator[Finding]:
    obj, owner = resource.data, _owner_of(resource, view)
    assessments = list(rules.check(AuditedObject(obj, view.config)))
    for path, template in resource.templates:
        assessments += [
            replace(assessment, path=resource.path_of(path, assessment.path))
            for assessment in rules.check(AuditedPod(template, view))
        ]
    for assessment in assessments:
        if assessment.rule in (grpc_probe.RULE, binary_use.RULE) and inputs.sets_aside(resource, assessment.path):
            continue
        assessment = replace(assessment, cause=resource.origin.cite(assessment.cause))
        if assessment.code == "migratable" and (advice := fixes.get((resource, assessment.path))):
            assessment = replace(assessment, next_step=NextStep(advice))
        file, line = resource.origin.locate(assessment.path)
        yield Finding(
            owner, assessment, replicas_of(obj), file=file, line=line, link=resource.origin.link(assessment.path)
        )
