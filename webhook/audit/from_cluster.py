"""Auditing a cluster. Pods stream through, and only their findings stay, grouped by workload."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from webhook import names
from webhook.audit import rules
from webhook.audit.audited_cluster import AuditedCluster, TolerantLister, read_cluster
from webhook.audit.grouping import TemplateFindings, merged, overrule
from webhook.audit.report import Report
from webhook.audit.rules.rejections import DeniedController
from webhook.core.checks.events import REASONS, Events
from webhook.core.checks.subjects import AuditedObject, AuditedPod
from webhook.core.install.find import Install
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import StepBackStage
from webhook.core.rules.scope import (
    is_mirror,
    opt_in_labels,
    probe_mode,
    skips_owner,
    skips_topology,
)
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import api_version, path
from webhook.kube.inventory import Inventory, Workload, name_of
from webhook.kube.objects import Object, controller_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Pod, Service
from webhook.kube.workloads import Owner, is_selected, pod_templates, replicas_of
from webhook.probes.audit.readiness import Readiness, evidence_obstacle
from webhook.reports.finding import Assessment, Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit.nodes import AuditedDaemonSet, AuditedNode
from webhook.topology.audit.selectors import LabelNeeds
from webhook.topology.rules.ownership import OwnerSpec, owner_spec
from webhook.zones.audit.balance import Balance, OpenZones
from webhook.zones.audit.guarded import GuardedNamespace, survey_services, zone_routing
from webhook.zones.audit.services import NamespaceServices, slim_service
from webhook.zones.survey import Survey

ALL_NODES = Owner("", "Node", "*", "v1")
_POLICIES = {"NetworkPolicy": "networkpolicies", "PodDisruptionBudget": "poddisruptionbudgets"}

OnPod = Callable[[Owner, AuditedPod, list[Assessment]], None]
ServicesByNamespace = dict[str, dict[Owner, Service]]


def audit_cluster(
    client: Cluster,
    install: Install,
    namespace: str | None = None,
    selector: str | None = None,
    on_pod: OnPod = lambda *_: None,
) -> Report:
    cluster = read_cluster(client, install, namespace, selector)
    events, unread_events = _read_events(cluster)
    label_needs, unread_policies = _read_policies(cluster)
    listing = TolerantLister(cluster)
    services, about_services = _audit_services(cluster, listing, label_needs)
    totals = _Totals(cluster, services, label_needs)
    about_workloads = merged(_audit_workloads(cluster, Inventory(listing), events, totals, on_pod))
    about_totals = _check_each([label_needs, *totals.services.values(), *totals.balances.values()])
    about_nodes = _audit_nodes(cluster, totals.pods_on_node)
    unread = [*unread_events, *unread_policies, *_unread(cluster, listing.forbidden)]
    findings = merged(chain(about_services, about_workloads, about_totals, about_nodes, unread))
    return _report(cluster, findings, totals, listing.forbidden)


class _Totals:
    """What is added up over all workloads and pods, since none of them is kept."""

    def __init__(self, cluster: AuditedCluster, services: ServicesByNamespace, label_needs: LabelNeeds) -> None:
        self._cluster, self._label_needs, config = cluster, label_needs, cluster.install.config
        zones = set(map(cluster.zone_of, cluster.nodes)) - {""}
        open_zones = OpenZones(lambda: cluster.client.list(path("nodes")), config) if zones else None
        self.pods_on_node: Counter[str] = Counter()
        self.services = {
            name: NamespaceServices(cluster.view(name), each, cluster.opted_in(name), live=True, zones=zones)
            for name, each in services.items()
        }
        self.balances = {
            name: Balance(each, open_zones, is_guarding=config.zones.routing and cluster.may_route(name))
            for name, each in self.services.items()
        }
        obstacle = evidence_obstacle(cluster.install) or ("-l hides some of its pods" if cluster.selector else "")
        self.readiness = {
            name: Readiness(name, obstacle)
            for name, namespace in sorted(cluster.namespaces.items())
            if cluster.opted_in(name) and probe_mode(namespace, config) == "keep"
        }

    def add_workload(self, workload: Workload, obj: Object, template: Pod) -> None:
        self._label_needs.add_object(workload.top, obj, pod_templates(obj))
        if balance := self.balances.get(workload.name.namespace):
            balance.add_template(workload.name, workload.top, template, idle=not replicas_of(obj))

    def add_pod(self, workload: Workload, pod: Pod, view: NamespaceView) -> None:
        namespace, node = pod["metadata"]["namespace"], pod["spec"].get("nodeName", "")
        self.pods_on_node[node] += 1
        self._label_needs.add_pod(workload.top, pod)
        if namespace in self.services:
            self.services[namespace].add_pod(pod, self._cluster.zone_of(node))
            self.balances[namespace].add_pod(workload.name, pod, self._cluster.zone_of(node))
        if namespace in self.readiness and not (is_mirror(pod) or skips_owner(pod, view.config)):
            self.readiness[namespace].add_pod(pod, view)


def _read_events(cluster: AuditedCluster) -> tuple[Events, list[Finding]]:
    in_scope = {name for name, namespace in cluster.namespaces.items() if cluster.install.in_scope(namespace)}
    events, listing = Events(), TolerantLister(cluster)
    for reason in REASONS if in_scope else ():
        for event in listing("events", {"fieldSelector": f"reason={reason}"}):
            if event["metadata"]["namespace"] in in_scope:
                events.add(event)
    cause = "you may not list events, so refusals and fights were not checked"
    return events, [
        _forbidden(name, Result.WARN, "events-forbidden", cause) for name in in_scope & listing.forbidden.keys()
    ]


def _read_policies(cluster: AuditedCluster) -> tuple[LabelNeeds, list[Finding]]:
    withheld = cluster.install.config.withheld_labels
    if not withheld or cluster.selector:  # a selector shows only a part
        return LabelNeeds(set(), live=True), []
    if cluster.client.minor_version() >= names.COPIED_FROM_MINOR:
        withheld = withheld - names.COPIED_BY_KUBERNETES
    needs, listing, unread = LabelNeeds(withheld, live=True), TolerantLister(cluster), []
    for kind, resource in _POLICIES.items():
        for obj in listing(resource):
            obj.update(kind=kind, apiVersion=api_version(resource))
            needs.add_object(name_of(obj), obj, ())
    for name, resources in listing.forbidden.items():
        cause = f"you may not list {', '.join(resources)}, so their selectors were not checked"
        unread.append(_forbidden(name, Result.WARN, "policies-forbidden", cause))
    return needs, unread


def _audit_services(
    cluster: AuditedCluster, listing: TolerantLister, label_needs: LabelNeeds
) -> tuple[ServicesByNamespace, list[Finding]]:
    """It also returns the Services that are to be compared with pods: none under a selector, which hides some."""
    matches, install = parse_selector(cluster.selector), cluster.install
    services: ServicesByNamespace = defaultdict(dict)
    guarded: dict[str, GuardedNamespace] = {}
    findings: list[Finding] = []
    for obj in listing("services"):
        obj.update(kind="Service", apiVersion="v1")
        if not is_selected(obj, matches):
            continue
        owner = name_of(obj)
        name = owner.namespace
        findings += _check(owner, AuditedObject(obj, install.config))
        label_needs.add_object(owner, obj, ())
        if not cluster.selector and (service := slim_service(owner.name, obj)):
            services[name][owner] = service
        if name not in guarded:
            guarded[name] = GuardedNamespace(cluster.view(name), cluster.may_route(name), not install.may_route)
        guarded[name].add_service(obj)
    survey = Survey(cluster.client, cluster.only, meter_enabled=install.meter_enabled)
    survey_services(survey, guarded, listing("endpointslices"))
    return services, [*findings, *_check_each(guarded.values())]


def _audit_workloads(
    cluster: AuditedCluster, inventory: Inventory, events: Events, totals: _Totals, on_pod: OnPod
) -> Iterator[Finding]:
    matches, templates = parse_selector(cluster.selector), TemplateFindings()
    owner_specs: dict[str, OwnerSpec] = {}  # by the controller's UID
    denied: dict[str, tuple[Owner, DeniedController]] = {}  # likewise, and with the top owner

    def denied_controller(uid: str, workload: Workload) -> DeniedController | None:
        if uid not in events.denials and uid not in events.step_backs:
            return None
        view = cluster.view(workload.name.namespace)
        fresh = DeniedController(events.denials.get(uid), events.step_backs.get(uid, []), view)
        return denied.setdefault(uid, (workload.top, fresh))[1]

    for controller in inventory.controllers():
        workload, obj, template = controller
        owner_specs[obj["metadata"]["uid"]] = owner_spec(obj)
        if not is_selected(obj, matches):
            continue
        if refused := denied_controller(obj["metadata"]["uid"], workload):
            refused.add_controller(obj, template)
        if template is None:
            continue
        view = cluster.view(workload.name.namespace)
        in_scope = cluster.install.in_scope(view.namespace)
        audited = AuditedPod(template, view, operator=workload.operator, before_opt_in=not in_scope)
        templates.add_template(controller, list(rules.check(audited)))
        if obj["kind"] == "DaemonSet" and in_scope:
            yield from _check(workload.top, AuditedDaemonSet(obj, view, lambda: cluster.nodes_lacking_facts))
        if controller.is_main:
            yield from _check(workload.top, AuditedObject(obj, view.config))
            totals.add_workload(workload, obj, template)

    for workload, pod in inventory.pods(cluster.selector):
        uid = controller_of(pod).get("uid", "")
        audited = _audited_pod(cluster, workload, pod, owner_specs.get(uid), events)
        assessments = list(rules.check(audited))
        yield from (Finding(workload.top, each) for each in assessments)
        on_pod(workload.top, audited, assessments)
        templates.add_pod(workload, assessments)
        totals.add_pod(workload, pod, audited.view)
        if refused := denied_controller(uid, workload):
            refused.add_pod(pod)

    yield from templates.remaining()
    for owner, refused in denied.values():
        yield from _check(owner, refused)


def _audited_pod(
    cluster: AuditedCluster, workload: Workload, pod: Pod, owner: OwnerSpec | None, events: Events
) -> AuditedPod:
    view = cluster.view(pod["metadata"]["namespace"])
    in_scope = cluster.install.in_scope(view.namespace)
    gets_facts = in_scope and not (
        is_mirror(pod)
        or skips_topology(pod, view.namespace)
        or skips_owner(pod, view.config)
        or view.owner_conflicts.about(view.namespace, pod) is StepBackStage.PODS_LEFT_ALONE
    )
    facts = cluster.nodes.get(pod["spec"].get("nodeName", "")) if gets_facts else None
    messages = events.about_pods.get(pod["metadata"]["uid"], {})
    return AuditedPod(pod, view, facts, time.time(), owner, messages, workload.operator, before_opt_in=not in_scope)


def _audit_nodes(cluster: AuditedCluster, pods_on_node: Counter[str]) -> Iterator[Finding]:
    for node, facts in cluster.nodes.items():
        if pods_on_node[node] or not (cluster.only or cluster.selector):
            yield from _check(Owner("", "Node", node, "v1"), AuditedNode(facts, cluster.install.config))


def _unread(cluster: AuditedCluster, forbidden: dict[str, list[str]]) -> Iterator[Finding]:
    for name, resources in forbidden.items():
        yield _forbidden(name, Result.ERROR, "forbidden", f"you may not list {', '.join(resources)}")
    if not cluster.may_list_nodes:
        yield _forbidden(None, Result.WARN, "forbidden", "you may not list nodes, so topology was not checked")
    if problem := cluster.install.evidence_problem:
        fix = NextStep("see podwright doctor", "podwright doctor")
        assessment = rules.unreadable.assess(Result.WARN, "damaged-evidence", problem, fix)
        yield Finding(Owner("", "ConfigMap", names.EVIDENCE, "v1"), assessment)


def _report(
    cluster: AuditedCluster, findings: list[Finding], totals: _Totals, forbidden: dict[str, list[str]]
) -> Report:
    report = Report(list(overrule(findings)), needs_install=cluster.install.is_absent)
    for finding in report.findings:
        # For zone routing, the Service's own label is the whole opt-in.
        opted_in = cluster.may_route if finding.assessment.rule is zone_routing else cluster.opted_in
        finding.opted_in = opted_in(finding.owner.namespace)
    for node, pods in totals.pods_on_node.items():
        if node in cluster.nodes:
            report.pods_by_zone[cluster.zone_of(node)] += pods
    for name, readiness in totals.readiness.items():
        if "pods" in forbidden.get(name, ()):
            readiness.obstacle = "you may not list its pods"
        if readiness.servers or cluster.only:
            report.readiness.append(readiness)
    for name in filter(cluster.may_opt_in, cluster.namespaces):
        report.may_opt_in[name] = opt_in_labels(cluster.namespaces[name], cluster.install.config)
    return report


def _check(owner: Owner, subject: object) -> Iterator[Finding]:
    return (Finding(owner, assessment) for assessment in rules.check(subject))


def _check_each(subjects: Iterable[object]) -> Iterator[Finding]:
    """For subjects that hold many objects, so that each assessment names its own."""
    for assessment in chain.from_iterable(map(rules.check, subjects)):
        assert assessment.about
        yield Finding(assessment.about, assessment)


def _forbidden(namespace: str | None, result: Result, code: str, cause: str) -> Finding:
    owner = Owner(namespace, "Namespace", namespace, "v1") if namespace else ALL_NODES
    return Finding(owner, rules.unreadable.assess(result, code, cause, "ask for read access"))
