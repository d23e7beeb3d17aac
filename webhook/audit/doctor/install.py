"""Checks of podwright's own objects: the webhook configuration, config, replicas, rights and Lease."""

import time
from datetime import UTC, datetime

from webhook import names
from webhook.audit.doctor import certificate
from webhook.core.checks.examination import Check, Examination, only_where_required
from webhook.core.install.find import stored_config
from webhook.core.install.live_config import config_hash
from webhook.core.rules.scope import probe_mode, requires_topology
from webhook.documents.text import FileError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError, Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig, is_ready, seconds
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import RELOAD_EVERY
from webhook.kube.types import Pod
from webhook.names import INSTALL_NAME, SECRET
from webhook.reports.diagnosis import Diagnosis, Grade, fail, first_few, ok, skip, warn
from webhook.reports.problem import NextStep

_REINSTALL = "apply the chart or the manifests again"
_CREATES = {"CREATE pods", "CREATE pods/binding", "CREATE bindings"}
_TIME_TO_RELOAD = 2 * RELOAD_EVERY + 1


def check_webhook(exam: Examination) -> Diagnosis:
    """Is the webhook called for pods and their bindings?"""
    general = [webhook for webhook in exam.webhooks if not only_where_required(webhook)]
    if missing := sorted({*_CREATES, "UPDATE pods"} - _covered(general)):
        return fail(f"no rule for {first_few(missing)}", _REINSTALL)
    closed = [webhook for webhook in exam.webhooks if webhook["failurePolicy"] == "Fail"]
    if (missing := sorted(_CREATES - _covered(closed))) and any(map(requires_topology, exam.active_namespaces)):
        return fail(f"a namespace requires topology, but {first_few(missing)} fails open", _REINSTALL)
    return ok("it has rules for pods and their bindings")


def _covered(webhooks: list[Object]) -> set[str]:
    rules = [rule for webhook in webhooks for rule in webhook.get("rules") or ()]
    return {f"{verb} {resource}" for rule in rules for verb in rule["operations"] for resource in rule["resources"]}


def check_config(exam: Examination) -> Diagnosis:
    """Can the stored config and probe evidence be read?"""
    if isinstance(error := exam.install_or_error, FileError):
        return fail(str(error), "correct it: running replicas ignore it, and new ones will not start")
    if problem := exam.install.evidence_problem:
        command = f"{exam.kubectl} delete configmap {names.EVIDENCE}"
        fix = NextStep(f"{command}, then restart podwright to gather it again", command)
        return warn(f"the probe evidence is damaged: {problem}", fix)
    namespace = exam.asked  # if it cannot be read, that adds a note
    if exam.install.notes:
        return warn("; ".join(exam.install.notes), "run doctor as a cluster admin")
    config = exam.install.config
    form = "" if config.topology.labels else " without labels"
    mode = probe_mode(namespace, config) if namespace else config.probes.mode
    return ok(f"{len(config.facts)} facts{form}, probe mode {mode}")


def check_replicas(exam: Examination) -> Diagnosis:
    """Are enough replicas ready?"""
    if exam.url:
        return skip(f"podwright runs outside the cluster, at {exam.url}")
    query = {"labelSelector": f"kubernetes.io/service-name={names.INSTALL_NAME}"}
    slices = exam.cluster.list(path("endpointslices", exam.own_namespace), query)
    endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or ()]
    ready = {dig(each, "targetRef", "uid") for each in endpoints if dig(each, "conditions", "ready") is not False}
    if not ready:
        command = f"{exam.kubectl} describe deployment,pods"
        return fail("no ready replica", NextStep(f"see {command}, and the pods' logs", command))
    if len(ready) == 1:
        return warn("only 1 replica is ready", "run two, so that one answers while the other restarts")
    return ok(f"{len(ready)} ready")


def check_reload(exam: Examination) -> Diagnosis:
    """Does every replica run with the stored config?"""
    if exam.url:
        return skip("podwright runs outside the cluster, with a config file of its own")
    diagnosis = _compare(exam)
    if diagnosis.grade is Grade.WARN:  # the config may have changed just now
        time.sleep(_TIME_TO_RELOAD)
        return _compare(exam)
    return diagnosis


def _compare(exam: Examination) -> Diagnosis:
    stored = stored_config(exam.cluster, exam.own_namespace)
    if stored is None:
        return skip(f"there is no ConfigMap {names.INSTALL_NAME} to compare with")
    query = {"labelSelector": f"app.kubernetes.io/name={names.INSTALL_NAME}"}
    hashes = {
        pod["metadata"]["name"]: _ask(exam.cluster, pod)
        for pod in exam.cluster.list(path("pods", exam.own_namespace), query)
        if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
    }
    return judge(hashes, config_hash(stored), exam.kubectl)


def judge(hashes: dict[str, int | None], wanted: int, kubectl: str) -> Diagnosis:
    if stale := [name for name, found in hashes.items() if found not in (wanted, None)]:
        logs, restart = f"{kubectl} logs {stale[0]}", f"{kubectl} rollout restart deployment/{names.INSTALL_NAME}"
        fix = NextStep(f"see why with {logs}; if it reports no error, {restart}", restart)
        return warn(f"the config is stale on {first_few(stale)}", fix)
    if silent := [name for name, found in hashes.items() if found is None]:
        why = "an older release, or a metrics port that the API server cannot reach"
        return skip(f"no config reported by {first_few(silent)}: {why}")
    if not hashes:
        return skip("no replica to ask")
    return ok("every replica has the stored config")


def _ask(cluster: Cluster, pod: Pod) -> int | None:
    ports = [each for container in pod["spec"]["containers"] for each in container.get("ports") or ()]
    port = next((each["containerPort"] for each in ports if each.get("name") == "metrics"), None)
    if port is None:
        return None
    url = path("pods", pod["metadata"]["namespace"], f"{pod['metadata']['name']}:{port}") + "/proxy/metrics"
    try:
        return reported_hash(cluster.open("GET", url, accept="*/*", timeout=3).data.decode(errors="replace"))
    except Forbidden:
        raise
    except ClusterError:
        return None


def reported_hash(metrics_page: str) -> int | None:
    for line in metrics_page.splitlines():
        if line.startswith("podwright_config_hash "):
            return int(float(line.split()[1]))
    return None


def check_permissions(exam: Examination) -> Diagnosis:
    """May the ServiceAccount do all that it needs to?"""
    self_managed = not exam.url and exam.tls_secret == SECRET
    values = {
        "config": exam.install.config.model_dump(by_alias=True),
        "meter": {"enabled": exam.install.config.meter.enabled},
        "tls": {"mode": "self-managed" if self_managed else "secret"},
    }
    needed = [each for each in exam.permissions if _is_needed(each, values)]
    if missing := list(exam.missing_rights(INSTALL_NAME, needed)):
        return fail(f"the ServiceAccount may not {first_few(missing)}", _REINSTALL)
    return ok("the ServiceAccount has what it needs")


def _is_needed(permission: Permission, chart_values: Object) -> bool:
    if permission.unless and dig(chart_values, *permission.unless.split(".")) is not False:
        return False
    if not permission.when:
        return True
    name, _, wanted = permission.when.partition("=")
    value = dig(chart_values, *name.split("."))
    return bool(value == wanted if wanted else value)


def check_policy(exam: Examination) -> Diagnosis:
    """Is the ServiceAccount confined to podwright's keys, with every fact among them?"""
    version = "admissionregistration.k8s.io/v1"
    policy, binding = (
        exam.cluster.find(path(resource, name=names.INSTALL_NAME, version=version))
        for resource in ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
    )
    if not policy or not binding:
        return warn(
            "no admission policy limits what podwright's ServiceAccount may write", "set admissionPolicy.enabled"
        )
    allowed = "".join(variable["expression"] for variable in policy["spec"].get("variables") or ())
    facts = [key for key in exam.install.config.facts if not key.startswith("podwright.dev/")]
    if refused := [key for key in facts if f'"{key}"' not in allowed]:
        fix = "add facts through the chart's values, which update the ValidatingAdmissionPolicy too"
        return fail(f"running pods cannot be given {first_few(refused)}", fix)
    return ok("the ServiceAccount may change only podwright's labels and annotations")


def check_leader(exam: Examination) -> Diagnosis:
    """Does a replica hold the Lease?"""
    spec = dig(exam.cluster.find(path("leases", exam.own_namespace, names.INSTALL_NAME)), "spec") or {}
    if not spec.get("holderIdentity") or datetime.now(UTC).timestamp() - seconds(spec["renewTime"]) > 60:
        message = "no replica holds the Lease, so scheduled pods that lack their labels will not get them"
        command = f"{exam.kubectl} logs deployment/podwright"
        return fail(message, NextStep(f"see {command}", command))
    pod, _, _ = spec["holderIdentity"].rpartition("_")
    return ok(pod)


CHECKS = (
    Check("webhook", check_webhook, needs_own_version=True),
    Check("config", check_config, needs_own_version=True),
    Check("replicas", check_replicas),
    Check("reload", check_reload),
    Check("caBundle", certificate.check),
    Check("permissions", check_permissions, needs_own_version=True),
    Check("policy", check_policy),
    Check("leader", check_leader),
)
