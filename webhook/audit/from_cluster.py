"""Auditing a cluster. Pods stream through, and only their findings stay, grouped by workload."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import cast

from webhook import names
from webhook.audit import rules
from webhook.audit.listing import Listing
from webhook.audit.overrule import overrule
from webhook.audit.report import Report, Scope
from webhook.audit.templates import TemplateFindings
from webhook.audit.workloads import is_selected, pods_wanted
from webhook.core.checks.events import REASONS, Events
from webhook.core.checks.subjects import AuditedDaemonSet, AuditedNode, AuditedObject, AuditedPod, DeniedController
from webhook.core.install.find import Install, read_namespace
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import Stage
from webhook.core.rules.scope import (
    is_excluded,
    is_mirror,
    is_reserved,
    opt_in_labels,
    probe_mode,
    routing_in_scope,
    skips_owner,
    skips_topology,
)
from webhook.core.trim import namespace_settings
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import api_version, path
from webhook.kube.inventory import Controller, Inventory, Workload, name_of
from webhook.kube.objects import Object, Strings, controller_of, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Namespace, Node, Pod, Service
from webhook.kube.workloads import Owner, pod_templates, replicas_of
from webhook.probes.audit.readiness import Readiness, evidence_obstacle
from webhook.probes.rules.reasons import Reason
from webhook.reports.finding import Assessment, Finding, Result
from webhook.topology.audit.label_needs import LabelNeeds
from webhook.topology.rules.ownership import OwnerSpec, owner_spec
from webhook.zones.audit import zone_routing
from webhook.zones.audit.guarded import GuardedNamespace, survey_services
from webhook.zones.audit.open_zones import OpenZones
from webhook.zones.audit.routing import Routing
from webhook.zones.survey import Survey

ALL_NODES = Owner("", "Node", "*", "v1")
_POLICIES = {"NetworkPolicy": "networkpolicies", "PodDisruptionBudget": "poddisruptionbudgets"}


class ClusterAudit:
    def __init__(
        self,
        cluster: Cluster,
        install: Install,
        namespace: str | None = None,
        selector: str | None = None,
        on_pod: Callable[[Owner, AuditedPod, list[Assessment]], None] = lambda *_: None,
    ) -> None:
        self._cluster, self._install, self._only, self._selector = cluster, install, namespace, selector
        self._matches = parse_selector(selector)
        self._on_pod, self._events = on_pod, Events()
        self._denied: dict[str, tuple[Owner, DeniedController]] = {}  # with the top owner, by the controller's UID
        self._namespaces: dict[str, Namespace] = {}
        self._nodes: dict[str, Strings] = {}
        self._lacking: list[Node] | None = None
        self._zones: set[str] = set()
        self._owner_specs: dict[str, OwnerSpec] = {}  # by UID
        self._withheld: set[str] = set()
        self._routing: dict[str, Routing] = {}  # by namespace
        self._guarded: dict[str, GuardedNamespace] = {}  # by namespace
        self._readiness: dict[str, Readiness] = {}  # by namespace
        self._templates = TemplateFindings()
        self._findings: dict[tuple[str, ...], Finding] = {}
        self._pods_on_node: Counter[str] = Counter()
        self._list = Listing(cluster, namespace, self._namespaces)
        self._open_zones = OpenZones(lambda: cluster.list(path("nodes")), install.config)

    def run(self) -> Report:
        self._read_namespaces()
        self._find_namespaces_in_keep()
        self._read_nodes()
        self._read_events()
        if self._install.config.withheld_labels and not self._selector:
            self._read_label_needs()
        for service in self._list("services"):
            self._audit_service(service | {"kind": "Service", "apiVersion": "v1"})
        self._audit_guarded_services()
        inventory = Inventory(self._list)
        for controller in inventory.controllers():
            self._audit_controller(controller)
        for workload, pod in inventory.pods(self._selector):
            self._audit_pod(workload, pod)
        for owner, assessments, replicas in self._templates.remaining():
            self._add(owner, assessments, replicas)
        for owner, denied in self._denied.values():
            self._add(owner, rules.check(denied))
        if not self._selector:  # a selector shows only a part
            for routing in self._routing.values():
                self._audit_namespace(routing)
        self._audit_nodes()
        for name, resources in self._list.take_forbidden().items():
            self._unreadable(_namespace(name), Result.ERROR, "forbidden", f"you may not list {', '.join(resources)}")
            if name in self._readiness and "pods" in resources:
                self._readiness[name].obstacle = "you may not list its pods"
        if problem := self._install.evidence_problem:
            assessment = rules.unreadable.RULE.assess(Result.WARN, "damaged-evidence", problem, "see podwright doctor")
            self._add(Owner("", "ConfigMap", names.EVIDENCE, "v1"), [assessment])
        readiness = [each for _, each in sorted(self._readiness.items()) if each.servers or self._only]
        config = self._install.config
        labels = {
            name: opt_in_labels(each, config) for name, each in self._namespaces.items() if self._may_opt_in(name)
        }
        scope = Scope(may_opt_in=labels, needs_install=self._install.is_absent)
        return Report(list(overrule(self._findings.values())), self._pods_by_zone(), readiness=readiness, scope=scope)

    def _find_namespaces_in_keep(self) -> None:
        partial = "-l hides some of its pods" if self._selector else ""
        for name, namespace in self._namespaces.items():
            if self._opted_in(name) and probe_mode(namespace, self._install.config) == "keep":
                self._readiness[name] = Readiness(name, evidence_obstacle(self._install) or partial)

    def _may_opt_in(self, name: str) -> bool:
        namespace, install = self._namespaces[name], self._install
        is_barred = is_excluded(namespace, install.config) or is_reserved(namespace, install.config, install.namespace)
        return self._opted_in(name) is False and names.ENABLED not in labels_of(namespace) and not is_barred

    def _read_namespaces(self) -> None:
        if self._only:
            if (found := read_namespace(self._cluster, self._only, self._install)) is None:
                raise UserError(f"the namespace {self._only} does not exist")
            self._namespaces[self._only] = found
        else:
            listed = self._cluster.list(path("namespaces"), metadata=True)
            self._namespaces |= {each["metadata"]["name"]: namespace_settings(each) for each in listed}

    def _read_nodes(self) -> None:
        try:
            for node in self._cluster.list(path("nodes"), metadata=True):
                self._nodes[node["metadata"]["name"]] = self._install.config.facts_of(labels_of(node))
            self._zones = {facts[names.ZONE] for facts in self._nodes.values() if names.ZONE in facts}
        except Forbidden:
            self._unreadable(ALL_NODES, Result.WARN, "forbidden", "you may not list nodes, so topology was not checked")

    def _nodes_lacking_facts(self) -> list[Node]:
        """Whole nodes are large, so they are listed only once a DaemonSet under `require` needs their taints."""
        if self._lacking is None:
            lacking = {name for name, facts in self._nodes.items() if self._install.config.lacking(facts)}
            nodes = self._cluster.list(path("nodes")) if lacking else ()
            self._lacking = [node for node in nodes if node["metadata"]["name"] in lacking]
        return self._lacking

    def _read_events(self) -> None:
        in_scope = {name for name, namespace in self._namespaces.items() if self._install.in_scope(namespace)}
        if not in_scope:
            return
        for reason in REASONS:
            for event in self._list("events", {"fieldSelector": f"reason={reason}"}):
                if event["metadata"]["namespace"] in in_scope:
                    self._events.add(event)
        for name in in_scope & self._list.take_forbidden().keys():
            message = "you may not list events, so refusals and fights were not checked"
            self._unreadable(_namespace(name), Result.WARN, "events-forbidden", message)

    def _read_label_needs(self) -> None:
        self._withheld = self._install.config.withheld_labels
        if self._cluster.minor_version() >= names.COPIED_FROM_MINOR:
            self._withheld = self._withheld - names.COPIED_BY_KUBERNETES
        for kind, resource in _POLICIES.items():
            for obj in self._list(resource):
                owner = Owner(obj["metadata"]["namespace"], kind, obj["metadata"]["name"], api_version(resource))
                self._routing_of(owner.namespace).label_needs.add_object(owner, obj | {"kind": kind}, ())
        for name, resources in self._list.take_forbidden().items():
            message = f"you may not list {', '.join(resources)}, so their selectors were not checked"
            self._unreadable(_namespace(name), Result.WARN, "policies-forbidden", message)

    def _view(self, name: str) -> NamespaceView:
        """Out of scope nothing gathers proof, so to wait for it would hide every probe that could be native."""
        view = self._install.of_namespace(self._namespaces.get(name) or {"metadata": {"name": name}})
        return view if self._install.in_scope(view.namespace) else view.vouching(Reason.UNVERIFIED)

    def _opted_in(self, name: str) -> bool | None:
        namespace = self._namespaces.get(name)
        return self._install.known_scope(namespace) if namespace else None

    def _may_route(self, name: str) -> bool:
        return routing_in_scope(self._view(name).namespace, self._install.config, self._install.namespace)

    def _routing_of(self, name: str) -> Routing:
        if name not in self._routing:
            self._routing[name] = Routing(
                self._view(name),
                LabelNeeds(self._withheld),
                self._opted_in(name),
                is_guarding=self._install.config.zones.routing and self._may_route(name),
                live=True,
                zones=self._zones,
                open_zones=self._open_zones if self._zones and not self._selector else None,
            )
        return self._routing[name]

    def _guarded_in(self, name: str) -> GuardedNamespace:
        if name not in self._guarded:
            self._guarded[name] = GuardedNamespace(
                self._view(name), self._may_route(name), routing_is_off=not self._install.may_route
            )
        return self._guarded[name]

    def _audit_guarded_services(self) -> None:
        survey_services(self._cluster, Survey(self._cluster, self._only), self._guarded, self._list("endpointslices"))
        for namespace in self._guarded.values():
            self._audit_namespace(namespace)
        self._guarded.clear()  # it holds every server of those Services

    def _audit_namespace(self, subject: Routing | GuardedNamespace) -> None:
        for assessment in rules.check(subject):
            assert assessment.about
            self._add(assessment.about, [assessment])

    def _audit_service(self, service: Object) -> None:
        if is_selected(service, self._matches):
            owner = name_of(service)
            routing = self._routing_of(owner.namespace)
            routing.add_service(owner, service)
            self._guarded_in(owner.namespace).add_service(cast(Service, service))
            routing.label_needs.add_object(owner, service, ())
            self._add(owner, rules.check(AuditedObject(service, self._install.config)))

    def _audit_controller(self, controller: Controller) -> None:
        workload, obj, template = controller
        self._owner_specs[obj["metadata"]["uid"]] = owner_spec(obj)
        if not is_selected(obj, self._matches):
            return
        if denied := self._denied_controller(obj["metadata"]["uid"], workload):
            denied.template, denied.wanted = template, pods_wanted(obj)
        if template is None:
            return
        routing = self._routing_of(workload.name.namespace)
        in_scope = self._install.in_scope(routing.view.namespace)
        audited = AuditedPod(template, routing.view, operator=workload.operator, before_opt_in=not in_scope)
        self._templates.add_template(controller, list(rules.check(audited)))
        if obj["kind"] == "DaemonSet" and in_scope:
            self._add(workload.top, rules.check(AuditedDaemonSet(obj, routing.view, self._nodes_lacking_facts)))
        if controller.is_main:
            self._add(workload.top, rules.check(AuditedObject(obj, self._install.config)))
            routing.label_needs.add_object(workload.top, obj, pod_templates(obj))
            routing.balance.add_template(workload.name, workload.top, template, idle=not replicas_of(obj))

    def _audit_pod(self, workload: Workload, pod: Pod) -> None:
        namespace, node = pod["metadata"]["namespace"], pod["spec"].get("nodeName", "")
        self._pods_on_node[node] += 1
        node_facts = self._nodes.get(node)
        self._routing_of(namespace).add_pod(workload, pod, (node_facts or {}).get(names.ZONE, ""))
        view = self._view(namespace)
        in_scope = self._install.in_scope(view.namespace)
        managed = in_scope and not (
            is_mirror(pod)
            or skips_topology(pod, view.namespace)
            or skips_owner(pod, view.config)
            or view.owner_conflicts.about(view.namespace, pod) is Stage.PODS_LEFT_ALONE
        )
        facts = node_facts if managed else None
        events = self._events.about_pods.get(pod["metadata"]["uid"], {})
        spec = self._owner_specs.get(controller_of(pod).get("uid", ""))
        audited = AuditedPod(pod, view, facts, time.time(), spec, events, workload.operator, before_opt_in=not in_scope)
        assessments = list(rules.check(audited))
        self._templates.add_pod(workload, assessments)
        self._add(workload.top, assessments)
        self._on_pod(workload.top, audited, assessments)
        if namespace in self._readiness and not (is_mirror(pod) or skips_owner(pod, view.config)):
            self._readiness[namespace].add_pod(pod, view)
        if denied := self._denied_controller(controller_of(pod).get("uid", ""), workload):
            denied.add_pod(pod)

    def _audit_nodes(self) -> None:
        for node, facts in self._nodes.items():
            if self._pods_on_node[node] or not (self._only or self._selector):
                self._add(Owner("", "Node", node, "v1"), rules.check(AuditedNode(facts, self._install.config)))

    def _pods_by_zone(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for node, pods in self._pods_on_node.items():
            if node in self._nodes:
                counts[self._nodes[node].get(names.ZONE, "")] += pods
        return counts

    def _denied_controller(self, uid: str, workload: Workload) -> DeniedController | None:
        denial, step_backs = self._events.denials.get(uid), self._events.step_backs.get(uid, [])
        if not denial and not step_backs:
            return None
        fresh = DeniedController(denial, step_backs, self._view(workload.name.namespace))
        _, denied = self._denied.setdefault(uid, (workload.top, fresh))
        return denied

    def _add(self, owner: Owner, assessments: Iterable[Assessment], count: int = 1) -> None:
        for assessment in assessments:
            is_routing = assessment.rule is zone_routing.RULE  # whose own label is the whole opt-in
            fresh = Finding(owner, assessment, 0, (self._may_route if is_routing else self._opted_in)(owner.namespace))
            finding = self._findings.setdefault(fresh.identity, fresh)
            finding.count += count
            if assessment.cause < finding.assessment.cause:  # the same one whatever the pods are called
                finding.assessment = assessment

    def _unreadable(self, owner: Owner, result: Result, reason: str, message: str) -> None:
        self._add(owner, [rules.unreadable.RULE.assess(result, reason, message, "ask for read access")])


def _namespace(name: str) -> Owner:
    return Owner(name, "Namespace", name, "v1")
