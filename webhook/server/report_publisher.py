"""Publishing the audit on a schedule."""

import logging
import threading

from webhook.audit.from_cluster import audit_cluster
from webhook.audit.publish import NO_CRD, publish, served_kinds
from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.install.find import Install
from webhook.core.view import ClusterView
from webhook.kube.client.errors import ClusterError
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.kube.workloads import WORKLOAD_KINDS

log = logging.getLogger(__name__)

FIRST_AFTER = 10  # gives the label controller's first sweep a start
_ENABLED = "config.reports.publishEveryMinutes"
_WORKLOADS = [kind.qualified_resource for kind in WORKLOAD_KINDS if kind.creates_pods]
_POLICIES = ("networkpolicies.networking.k8s.io", "poddisruptionbudgets.policy")
_REPORTS = (
    "policyreports.wgpolicyk8s.io",
    "clusterpolicyreports.wgpolicyk8s.io",
    "reports.openreports.io",
    "clusterreports.openreports.io",
)


class ReportPublisher(Controller):
    permissions = (
        *(Permission(resource, "list", when=_ENABLED) for resource in ("services", *_WORKLOADS)),
        Permission("events", "list", when=_ENABLED),
        *(Permission(resource, "list", when=_ENABLED, unless="config.topology.labels") for resource in _POLICIES),
        *(Permission(resource, "list create update delete", when=_ENABLED) for resource in _REPORTS),
    )

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view = view
        self._told_of_no_crd = False

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.reports.publish_every_minutes > 0

    def tasks(self) -> list[Task]:
        return [FunctionTask("reports", self._run)]

    def _run(self, stop: threading.Event) -> None:
        pause = FIRST_AFTER
        while not stop.wait(pause):
            pause = self._view.config.reports.publish_every_minutes * 60 or FIRST_AFTER
            try:
                self._publish(stop)
            except Exception as error:  # the next round is the retry: an audit is too heavy to repeat at once
                details = {"stage": "reports", "error": str(error)}
                log.warning("cannot publish reports", extra=details, exc_info=not isinstance(error, ClusterError))

    def _publish(self, stop: threading.Event) -> None:
        view = self._view
        if not (kinds := served_kinds(view.cluster)):
            if not self._told_of_no_crd:
                log.info(NO_CRD)
            self._told_of_no_crd = True
            return
        ipv6_primary = view.address_family.ipv6_primary
        install = Install(view.config, view.own_namespace, view.evidence.current, ipv6_primary=ipv6_primary)
        report = audit_cluster(view.cluster, install)
        if stop.is_set():
            return
        publication = publish(view.cluster, report, kinds, None)
        log.info("reports published", extra={"actions": publication.actions})
        if publication.refusals:
            raise ClusterError(publication.refusals[0])
