"""Auditing manifests. Each finding gets the file and the line that it comes from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from webhook import names
from webhook.audit import rules
from webhook.audit.report import Report
from webhook.core.checks.subjects import AuditedObject, AuditedPod
from webhook.core.rules.namespace import NamespaceView
from webhook.documents.text import FileError
from webhook.files.audit import binary_use, in_other_file
from webhook.files.migrate.migration import Migration, Migrator, after_migrations, seeing_files
from webhook.files.sources.account import Account
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.mentions import Mention
from webhook.files.sources.objects import service_error
from webhook.files.sources.problems import in_words
from webhook.files.sources.resource import Resource
from webhook.files.sources.set_aside import SetAside
from webhook.kube.objects import FieldPath, dig
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Pod, Service
from webhook.kube.workloads import Owner, is_selected, replicas_of
from webhook.probes.audit.migration import grpc_probe
from webhook.reports.finding import Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit.selectors import LabelNeeds
from webhook.zones.audit.balance import Balance
from webhook.zones.audit.services import NamespaceServices, slim_service

Fixes = dict[tuple[Resource, FieldPath], NextStep]


def audit_files(inputs: Inputs, view_of: Callable[[str], NamespaceView], selector: str | None) -> tuple[Report, Inputs]:
    """Also gives the inputs, with what the audit set aside."""
    matches, view_of = parse_selector(selector), seeing_files(inputs, view_of)
    migrator = Migrator(inputs, view_of)
    migrations: list[Migration] = []
    for contents in inputs.contents:
        with suppress(FileError):  # migrate will say so itself
            migrations.append(migrator.migrate(contents))
    inputs, fixes = after_migrations(migrations, inputs), _fixes_by_hand(migrations)
    selected = (each for each in inputs.resources() if is_selected(each.data, matches))
    found = [each for resource in selected for each in _audit(inputs, resource, view_of(resource.namespace), fixes)]
    findings = [each for each in found if isinstance(each, Finding)]
    # A selector shows only a part, but no gate may pass a chart that was not read.
    account = inputs.account() if not selector or inputs.unread_charts else Account()
    if not selector:
        findings += _audit_together(inputs, view_of)
        findings += _mentions(account.uses, findings)
    findings += map(_broken_file, inputs.errors)
    findings += map(_unread_chart, {use.file: use for use in reversed(account.unread)}.values())
    return Report(findings), inputs.adding(
        [*(each for each in found if isinstance(each, SetAside)), *account.set_aside]
    )


def _mentions(uses: list[Mention], findings: list[Finding]) -> list[Finding]:
    in_containers = {
        (each.file, each.assessment.image)
        for each in findings
        if each.assessment.rule == binary_use and each.assessment.result is Result.WARN
    }
    return [
        Finding(Owner("", "File", f"{use.file}:{use.line}"), in_other_file(use), file=use.file, line=use.line)
        for use in uses
        if (use.file, use.image) not in in_containers
    ]


def _broken_file(error: FileError) -> Finding:
    assessment = rules.unreadable.assess(Result.ERROR, "broken-file", error.cause, "mend the file")
    return Finding(Owner("", "File", error.file), assessment, file=error.file, line=error.line or 0)


def _unread_chart(use: Mention) -> Finding:
    message = "it names grpc_health_probe, and its chart could not be rendered"
    assessment = rules.unreadable.assess(Result.ERROR, "unread-chart", message, use.next_step)
    return Finding(Owner("", "File", use.file), assessment, file=use.file, line=use.line)


def _owner_of(resource: Resource, view: NamespaceView) -> Owner:
    obj = resource.data
    return Owner(view.namespace["metadata"]["name"], obj["kind"], resource.name, str(obj.get("apiVersion") or ""))


def _audit_together(inputs: Inputs, view_of: Callable[[str], NamespaceView]) -> Iterator[Finding]:
    """Runs the rules that compare Services with workloads."""
    resources = {_owner_of(each, view_of(each.namespace)): each for each in inputs.resources()}
    parents = {str(dig(each.data, "metadata", "labels", names.ZONE_OF)) for each in resources.values()}
    label_needs = LabelNeeds(view_of("").config.withheld_labels, live=False)
    services: dict[str, dict[Owner, Service]] = defaultdict(dict)
    templates: list[tuple[Owner, Pod]] = []
    for owner, resource in resources.items():
        if owner.kind == "Service" and (error := service_error(resource)):
            is_ours = owner.name in parents or "podwright.dev/" in str(resource.data.get("metadata"))
            if resource.is_service and is_ours:
                yield _broken_file(error)
            continue
        whole = {path: template for path, template in resource.templates if path not in resource.loose}
        label_needs.add_object(owner, resource.data, whole.items())
        templates += [(owner, template) for template in whole.values()]
        if owner.kind == "Service" and (service := slim_service(owner.name, resource.data)):
            services[owner.namespace][owner] = service
    namespaces = {name: NamespaceServices(view_of(name), each) for name, each in services.items()}
    balances = {name: Balance(each) for name, each in namespaces.items()}
    for owner, template in templates:
        if owner.namespace in balances:
            balances[owner.namespace].add_template(owner, owner, template)
    for subject in label_needs, *namespaces.values(), *balances.values():
        for assessment in rules.check(subject):
            assert assessment.about
            origin = resources[assessment.about].origin
            file, line = origin.locate(assessment.path)
            yield Finding(assessment.about, assessment, file=file, line=line, link=origin.link(assessment.path))


def _fixes_by_hand(migrations: list[Migration]) -> Fixes:
    """For the migratable probes that `migrate --write` would not change."""
    fixes: Fixes = {}
    for decision in (decision for migration in migrations for decision in migration.decisions):
        if obstacle := decision.obstacle:
            advice = f"migrate leaves it: {in_words(obstacle)}"
            fixes[decision.resource, decision.path] = NextStep(advice, obstacle.next_step.command)
        elif decision.change and (advice := decision.resource.origin.advice(decision.change)):
            fixes[decision.resource, decision.path] = NextStep(advice)
    return fixes


def _audit(inputs: Inputs, resource: Resource, view: NamespaceView, fixes: Fixes) -> Iterator[Finding | SetAside]:
    obj, owner = resource.data, _owner_of(resource, view)
    assessments = list(rules.check(AuditedObject(obj, view.config)))
    for path, template in resource.templates:
        assessments += [
            replace(assessment, path=resource.path_of(path, assessment.path))
            for assessment in rules.check(AuditedPod(template, view))
        ]
    for assessment in assessments:
        if assessment.rule in (grpc_probe, binary_use) and (aside := inputs.set_aside_at(resource, assessment.path)):
            yield aside
            continue
        assessment = replace(assessment, cause=resource.origin.cite(assessment.cause))
        if assessment.code == "migratable" and (step := fixes.get((resource, assessment.path))):
            assessment = replace(assessment, next_step=step)
        file, line = resource.origin.locate(assessment.path)
        yield Finding(
            owner, assessment, replicas_of(obj), file=file, line=line, link=resource.origin.link(assessment.path)
        )
