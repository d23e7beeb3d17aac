"""What a check of `doctor` is, and what it is given to look at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

from webhook import names
from webhook.core.install.find import Install, find_install, install_namespace, read_namespace, webhook_configuration
from webhook.core.rules.scope import routing_in_scope
from webhook.documents.text import FileError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig, labels_of
from webhook.kube.rbac import Permission
from webhook.kube.types import Namespace, Service
from webhook.names import SECRET
from webhook.reports.diagnosis import Diagnosis

OWN_VERSION = version("podwright")


class Check(NamedTuple):
    name: str
    run: Callable[["Examination"], Diagnosis | Iterator[Diagnosis]]
    needs_install: bool = True
    needs_own_version: bool = False  # it would raise false alarms over an install of another version


class Examination:
    """What several checks need to know. Each part is read once, when it is first asked for."""

    def __init__(
        self,
        cluster: Cluster,
        asked_namespace: str | None,
        permissions: Sequence[Permission],
        *,
        all_namespaces: bool = False,
    ) -> None:
        self.cluster = cluster
        self.asked_namespace, self.all_namespaces = asked_namespace, all_namespaces  # -n and -A
        self.permissions = permissions  # that `serve` may need
        self._refusal: Forbidden | None = None
        try:
            self._configuration = webhook_configuration(cluster)
        except Forbidden as error:
            self._configuration, self._refusal = {}, error
        self.installed = self._configuration is not None
        self.own_namespace = install_namespace(self._configuration)
        self.url = dig(self._configuration, "webhooks", 0, "clientConfig", "url")  # if it runs outside the cluster
        self.kubectl = f"kubectl -n {self.own_namespace}"

    @property
    def webhooks(self) -> list[Object]:
        if self._refusal:
            raise self._refusal
        return dig(self._configuration, "webhooks") or []

    @property
    def fails_closed_everywhere(self) -> bool:
        """And not only in the namespaces that require topology."""
        return any(
            "CREATE" in rule["operations"]
            for each in self.webhooks
            if each["failurePolicy"] == "Fail" and not only_where_required(each)
            for rule in each.get("rules") or ()
        )

    @cached_property
    def install_or_error(self) -> Install | FileError:
        try:
            return find_install(self.cluster)
        except FileError as error:
            return error

    @cached_property
    def install(self) -> Install:
        """With the default config if the stored one is broken, so that the other checks can go on."""
        found = self.install_or_error
        return found if isinstance(found, Install) else Install(namespace=self.own_namespace)

    @cached_property
    def _deployment(self) -> Object | None:
        return self.cluster.find(path("deployments", self.own_namespace, names.INSTALL_NAME))

    @cached_property
    def other_version(self) -> str:
        """The install's version, if it is known to differ from ours. Our image in older manifests counts as ours."""
        labelled = labels_of(self._configuration or {}).get("app.kubernetes.io/version", "")
        if labelled in ("", OWN_VERSION):
            return ""
        with suppress(Forbidden):
            image = dig(self._deployment, "spec", "template", "spec", "containers", 0, "image") or ""
            if image.partition("@")[0].endswith(f":{OWN_VERSION}"):
                return ""
        return labelled

    @property
    def routing_is_off(self) -> bool:
        """Not if the config is broken or hidden from the user, since the replicas may route all the same."""
        return isinstance(self.install_or_error, Install) and not self.install.may_route

    def missing_rights(self, account: str, permissions: Iterable[Permission]) -> Iterator[str]:
        """Those that this ServiceAccount of podwright's namespace lacks, such as "list pods"."""
        namespace = self.own_namespace
        subject = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
        }
        needs = {
            (verb, each.plural, each.group, namespace if each.own_namespace else "", each.name): None
            for each in permissions
            for verb in each.verbs.split()
        }
        for verb, resource, group, scope, name in needs:
            target = {"verb": verb, "group": group, "namespace": scope, "name": name}
            target["resource"], _, target["subresource"] = resource.partition("/")
            review = {"spec": {**subject, "resourceAttributes": target}}
            if not self.cluster.send("POST", path("subjectaccessreviews"), body=review)["status"]["allowed"]:
                yield f"{verb} {resource}"

    def routing_in_scope(self, namespace: Namespace) -> bool:
        return routing_in_scope(namespace, self.install.config, self.own_namespace)

    @cached_property
    def services_with_routing_label(self) -> list[Service]:
        """With any value. Only their metadata."""
        query = {"labelSelector": names.ZONE_ROUTING}
        return list(self.cluster.list(path("services", self.asked_namespace), query, metadata=True))

    @cached_property
    def namespaces_with_routing_label(self) -> list[Namespace]:
        """On themselves or on a Service, with any value. With -n, only that namespace is looked at."""
        with_services = {each["metadata"]["namespace"] for each in self.services_with_routing_label}
        return [
            each
            for each in ([self.asked] if self.asked else self.active_namespaces)
            if each["metadata"]["name"] in with_services or names.ZONE_ROUTING in labels_of(each)
        ]

    @cached_property
    def tls_secret(self) -> str:
        volumes = dig(self._deployment, "spec", "template", "spec", "volumes") or ()
        return next((dig(volume, "secret", "secretName") for volume in volumes if volume["name"] == "tls"), SECRET)

    @cached_property
    def active_namespaces(self) -> list[Namespace]:
        query = {"fieldSelector": "status.phase=Active"}
        return list(self.cluster.list(path("namespaces"), query, metadata=True))

    @cached_property
    def asked(self) -> Namespace | None:
        """The namespace of -n, if it exists."""
        return read_namespace(self.cluster, self.asked_namespace, self.install) if self.asked_namespace else None

    @cached_property
    def examined_namespaces(self) -> dict[str, Namespace]:
        """Those in scope whose workloads are looked at: that of -n, or all."""
        candidates = filter(None, [self.asked]) if self.asked_namespace else self.active_namespaces
        return {each["metadata"]["name"]: each for each in candidates if self.install.in_scope(each)}

    @cached_property
    def namespaces_in_scope(self) -> list[str]:
        return [each["metadata"]["name"] for each in self.active_namespaces if self.install.in_scope(each)]


def only_where_required(webhook: Object) -> bool:
    tests = dig(webhook, "namespaceSelector", "matchExpressions") or ()
    return any((test["key"], test["operator"]) == (names.TOPOLOGY, "In") for test in tests)
