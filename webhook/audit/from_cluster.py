"""Auditing a cluster. Pods stream through, and only their findings stay, grouped by workload."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from webhook.audit import rules
from webhook.audit.events import REASONS, Events
from webhook.audit.finding import Assessment, Finding, Report, Result
from webhook.audit.label_needs import LabelNeeds
from webhook.audit.overrule import overrule
from webhook.audit.routing import Routing
from webhook.audit.subjects import AuditedNode, AuditedObject, AuditedPod, DeniedController
from webhook.audit.workloads import has_finished, is_selected, pods_wanted, replicas_of
from webhook.cluster.client import Cluster, Query
from webhook.cluster.errors import Forbidden
from webhook.cluster.paths import api_version, path
from webhook.cluster.trim import namespace_settings
from webhook.errors import UserError
from webhook.installation.find import Install, read_namespace
from webhook.inventory.owner import Owner
from webhook.kube.objects import Strings, controller_of, dig, is_finished, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import KubeObject, Namespace, Pod, Service, Workload
from webhook.kube.workloads import WORKLOAD_KINDS, is_built_in_workload, pod_templates
from webhook.policy import names
from webhook.policy.ownership import OwnerSpec, owner_spec
from webhook.policy.probes.verdict import NamespaceView
from webhook.policy.scope import is_mirror, skips_owner, skips_topology

_CONTROLLERS = {each.kind: each.resource for each in WORKLOAD_KINDS if each.creates_pods}
_RESOURCES = {kind: _CONTROLLERS[kind] for kind in sorted(_CONTROLLERS, key=lambda kind: kind == "Job")}  # owners first
_RESOURCES["Service"] = "services"
_POLICIES = {"NetworkPolicy": "networkpolicies", "PodDisruptionBudget": "poddisruptionbudgets"}


class ClusterAudit:
    def __init__(
        self,
        cluster: Cluster,
        install: Install,
        namespace: str | None = None,
        selector: str | None = None,
        progress: Callable[[str], None] = lambda _: None,
        on_pod: Callable[[Owner, AuditedPod, list[Assessment]], None] = lambda *_: None,
    ) -> None:
        self._cluster, self._install, self._only, self._selector = cluster, install, namespace, selector
        self._matches, self._progress = parse_selector(selector), progress
        self._on_pod, self._events = on_pod, Events()
        self._denied: dict[str, tuple[Owner, DeniedController]] = {}  # by the controller's UID
        self._namespaces: dict[str, Namespace] = {}
        self._nodes: dict[str, Strings] = {}
        self._owner_specs: dict[str, OwnerSpec] = {}  # by UID
        self._withheld: set[str] = set()
        self._routing: dict[str, Routing] = {}  # by namespace
        self._parents: dict[Owner, Owner] = {}
        self._templates: dict[Owner, tuple[int, list[Assessment]]] = {}  # these speak for workloads without pods
        self._findings: dict[tuple[str, ...], Finding] = {}
        self._forbidden: dict[str, list[str]] = defaultdict(list)

    def run(self) -> Report:
        self._read_namespaces()
        self._read_nodes()
        self._read_events()
        if self._install.config.withheld_labels and not self._selector:
            self._read_label_needs()
        for kind, resource in _RESOURCES.items():
            for obj in self._list(resource):
                obj.update(kind=kind, apiVersion=api_version(resource))  # the items of a list lack these
                self._audit_object(obj)
        pods_on_node: Counter[str] = Counter()
        for pod in self._list("pods", {"labelSelector": self._selector}):
            if not is_finished(pod) and "deletionTimestamp" not in pod["metadata"]:
                self._audit_pod(pod)
                pods_on_node[pod["spec"].get("nodeName", "")] += 1
        for owner, (replicas, assessments) in self._templates.items():
            self._add(owner, assessments, replicas)
        for owner, denied in self._denied.values():
            self._add(self._top(owner), rules.check(denied))
        zones = {facts[names.ZONE] for facts in self._nodes.values() if names.ZONE in facts}
        for routing in self._routing.values() if not self._selector else ():  # a selector shows only a part
            routing.live, routing.zones = True, zones
            for assessment in rules.check(routing):
                assert assessment.about
                self._add(assessment.about, [assessment])

        pods_by_zone: Counter[str] = Counter()
        for node, facts in self._nodes.items():
            if pods_on_node[node]:
                pods_by_zone[facts.get(names.ZONE, "")] += pods_on_node[node]
            if pods_on_node[node] or not (self._only or self._selector):
                self._add(Owner("", "Node", node, "v1"), rules.check(AuditedNode(facts, self._install.config)))
        for name, resources in self._forbidden.items():
            self._unreadable(
                Owner(name, "Namespace", name, "v1"), Result.ERROR, f"you may not list {', '.join(resources)}"
            )
        if problem := self._install.evidence_problem:
            assessment = Assessment(
                rules.unreadable.RULE, Result.WARN, "damaged-evidence", problem, "see podwright doctor"
            )
            self._add(Owner("", "ConfigMap", names.EVIDENCE, "v1"), [assessment])
        return Report(list(overrule(self._findings.values())), pods_by_zone)

    def _read_namespaces(self) -> None:
        if self._only:
            if (found := read_namespace(self._cluster, self._only, self._install)) is None:
                raise UserError(f"the namespace {self._only} does not exist")
            self._namespaces[self._only] = found
        else:
            listed = self._cluster.list(path("namespaces"), metadata=True)
            self._namespaces = {each["metadata"]["name"]: namespace_settings(each) for each in listed}

    def _read_nodes(self) -> None:
        try:
            for node in self._cluster.list(path("nodes"), metadata=True):
                self._nodes[node["metadata"]["name"]] = self._install.config.facts_of(labels_of(node))
        except Forbidden:
            self._unreadable(
                Owner("", "Node", "*", "v1"), Result.WARN, "you may not list nodes, so topology was not checked"
            )

    def _read_events(self) -> None:
        in_scope = {name for name, namespace in self._namespaces.items() if self._install.in_scope(namespace)}
        for reason in REASONS if in_scope else ():
            for event in self._list("events", {"fieldSelector": f"reason={reason}"}):
                if event["metadata"]["namespace"] in in_scope:
                    self._events.add(event)
        for name in in_scope & self._forbidden.keys():
            message = "you may not list events, so refusals and fights were not checked"
            self._add(
                Owner(name, "Namespace", name, "v1"),
                [Assessment(rules.unreadable.RULE, Result.WARN, "events-forbidden", message, "ask for read access")],
            )
        self._forbidden.clear()  # events are the first to be listed, and the audit can do without them

    def _read_label_needs(self) -> None:
        self._withheld = self._install.config.withheld_labels
        if self._cluster.minor_version() >= names.COPIED_FROM_MINOR:
            self._withheld = self._withheld - names.COPIED_BY_KUBERNETES
        for kind, resource in _POLICIES.items():
            for obj in self._list(resource):
                owner = Owner(obj["metadata"]["namespace"], kind, obj["metadata"]["name"], api_version(resource))
                self._routing_of(owner.namespace).label_needs.add_object(owner, obj | {"kind": kind}, ())
        for name, resources in self._forbidden.items():
            message = f"you may not list {', '.join(resources)}, so their selectors were not checked"
            assessment = Assessment(
                rules.unreadable.RULE, Result.WARN, "policies-forbidden", message, "ask for read access"
            )
            self._add(Owner(name, "Namespace", name, "v1"), [assessment])
        self._forbidden.clear()

    def _list(self, resource: str, query: Query | None = None) -> Iterator[Any]:
        """Across the cluster if we may, and else namespace by namespace."""
        scopes, count = [self._only], 0
        for scope in scopes:
            try:
                for obj in self._cluster.list(path(resource, scope), query):
                    if count % 250 == 0:
                        self._progress(f"Reading {resource}: {count:,}")
                    count += 1
                    yield obj
            except Forbidden:
                if count and not scope:
                    raise
                if scope:
                    self._forbidden[scope].append(resource)
                else:
                    scopes += self._namespaces

    def _view(self, name: str) -> NamespaceView:
        return self._install.of_namespace(self._namespaces.get(name) or {"metadata": {"name": name}})

    def _opted_in(self, name: str) -> bool | None:
        namespace = self._namespaces.get(name)
        return self._install.in_scope(namespace) if namespace and "uid" in namespace["metadata"] else None

    def _routing_of(self, name: str) -> Routing:
        if name not in self._routing:
            self._routing[name] = Routing(self._view(name), LabelNeeds(self._withheld), self._opted_in(name))
        return self._routing[name]

    def _audit_object(self, obj: Workload | Service) -> None:
        owner = Owner(obj["metadata"]["namespace"], obj["kind"], obj["metadata"]["name"], obj["apiVersion"])
        self._owner_specs[obj["metadata"]["uid"]] = owner_spec(obj)
        parent = _controller(obj)
        if parent:
            self._parents[owner] = parent
        if not is_selected(obj, self._matches):
            return
        if denied := self._denied_controller(obj["metadata"]["uid"], owner):
            denied.template = next((template for _, template in pod_templates(obj)), None)
            denied.wanted = pods_wanted(obj)
        if obj["kind"] == "Service" or not parent:
            self._routing_of(owner.namespace).add_object(owner, obj)
            if not has_finished(obj):
                self._routing_of(owner.namespace).label_needs.add_object(owner, obj, pod_templates(obj))
        if parent and parent.kind in _RESOURCES:
            return
        if parent and obj["kind"] in ("ReplicaSet", "Job") and not dig(obj, "spec", "replicas"):
            return  # an operator's old revision or past run
        top = self._top(owner) if obj["kind"] != "Service" else owner
        self._add(top, rules.check(AuditedObject(obj, self._install.config)))
        if not has_finished(obj):
            for _, template in pod_templates(obj):
                audited = AuditedPod(template, self._view(owner.namespace), operator=_operator(top))
                if assessments := list(rules.check(audited)):
                    self._templates[top] = replicas_of(obj), assessments

    def _audit_pod(self, pod: Pod) -> None:
        namespace = pod["metadata"]["namespace"]
        owner = self._top(_controller(pod) or Owner(namespace, "Pod", pod["metadata"]["name"], "v1"))
        self._templates.pop(owner, None)
        node_facts = self._nodes.get(pod["spec"].get("nodeName", ""))
        self._routing_of(namespace).add_pod(owner, pod, (node_facts or {}).get(names.ZONE, ""))
        self._routing_of(namespace).label_needs.add_pod(owner, pod)
        view = self._view(namespace)
        in_scope = self._install.in_scope(view.namespace)
        managed = in_scope and not (
            is_mirror(pod) or skips_topology(pod, view.namespace) or skips_owner(pod, view.config)
        )
        facts = node_facts if managed else None
        events = self._events.about_pods.get(pod["metadata"]["uid"], {})
        spec = self._owner_specs.get(controller_of(pod).get("uid", ""))
        audited = AuditedPod(pod, view, facts, time.time(), spec, events, _operator(owner), before_opt_in=not in_scope)
        assessments = list(rules.check(audited))
        self._add(owner, assessments)
        self._on_pod(owner, audited, assessments)
        if (parent := _controller(pod)) and (denied := self._denied_controller(controller_of(pod)["uid"], parent)):
            denied.add_pod(pod)

    def _denied_controller(self, uid: str, owner: Owner) -> DeniedController | None:
        denial, step_backs = self._events.denials.get(uid), self._events.step_backs.get(uid, [])
        if not denial and not step_backs:
            return None
        denied = DeniedController(denial, step_backs, self._view(owner.namespace))
        return self._denied.setdefault(uid, (owner, denied))[1]

    def _top(self, owner: Owner) -> Owner:
        for _ in range(4):  # owner references can form a ring
            owner = self._parents.get(owner, owner)
        return owner

    def _add(self, owner: Owner, assessments: Iterable[Assessment], count: int = 1) -> None:
        for assessment in assessments:
            fresh = Finding(owner, assessment, 0, self._opted_in(owner.namespace))
            finding = self._findings.setdefault(fresh.identity, fresh)
            finding.count += count
            if assessment.message < finding.assessment.message:  # the same one whatever the pods are called
                finding.assessment = assessment

    def _unreadable(self, owner: Owner, result: Result, message: str) -> None:
        self._add(owner, [Assessment(rules.unreadable.RULE, result, "forbidden", message, "ask for read access")])


def _operator(top: Owner) -> str:
    return "" if is_built_in_workload({"kind": top.kind, "apiVersion": top.api_version}) else f"{top.kind}/{top.name}"


def _controller(obj: KubeObject) -> Owner | None:
    owner = controller_of(obj)
    if not owner or owner["kind"] == "Node":
        return None
    return Owner(obj["metadata"]["namespace"], owner["kind"], owner["name"], owner["apiVersion"])
