"""Does the meter see every node, and does the leader store what it counts?

The DaemonSet's pods tell which nodes lack a meter, and why (`meter_pods`). Only the traffic records tell what the
meters that do run cannot see.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.errors import NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import created_at
from webhook.kube.rbac import Permission
from webhook.reports.diagnosis import Diagnosis, fail, first_few, ok, skip, warn
from webhook.reports.problem import NextStep
from webhook.zones.doctor.meter_pods import NAME_CLIENTS, MeterPods, is_recent
from webhook.zones.meter.records import read_records
from webhook.zones.rules.measured import GapCause, TrafficRecord

_REINSTALL = "apply the chart again, with meter.enabled=true"
_FIND_LEADER = Permission("configmaps", "get", names.METER, own_namespace=True)


def check(exam: Examination) -> Iterator[Diagnosis]:
    if not exam.install.config.meter.enabled:
        return
    daemon_set = exam.cluster.find(path("daemonsets", exam.own_namespace, names.METER))
    if daemon_set is None:
        yield fail(f"there is no DaemonSet {names.METER}, so no traffic is measured", _REINSTALL)
        return
    pods = MeterPods(exam, daemon_set)
    found = list(pods.faults())
    yield from found
    if any(exam.missing_rights(names.METER, [_FIND_LEADER])):
        yield fail(f"the meters may not get the ConfigMap {names.METER}, so they cannot find the leader", _REINSTALL)
        return
    try:
        records = read_records(exam.cluster, exam.asked_namespace)
    except NotFound:
        yield fail(f"there is no CRD {names.TRAFFIC_RECORDS}, so no measurements are stored", _REINSTALL)
        return
    current = {name: each for name, each in records.items() if each and each.is_current(time.time())}
    problems = [] if is_recent(created_at(daemon_set)) else list(_lacking_records(exam, records, current))
    if current:
        problems += _gaps(exam, max(current.values(), key=lambda each: each.written_at), pods)
    yield from problems
    if not found and not problems:
        yield ok(f"it runs on {pods.running} nodes") if pods.running else skip("the meters are starting")


def _lacking_records(
    exam: Examination, records: Mapping[str, TrafficRecord | None], current: Mapping[str, TrafficRecord]
) -> Iterator[Diagnosis]:
    """The leader keeps a record up to date only while the namespace has a Service."""
    services = exam.cluster.list(path("services", exam.asked_namespace), metadata=True)
    wanted = {each["metadata"]["namespace"] for each in services if not is_recent(created_at(each))}
    if lacking := wanted - current.keys():
        lacking &= {each["metadata"]["name"] for each in exam.active_namespaces}
    by_state = defaultdict(list)
    for name in sorted(lacking):
        state = (
            "has expired" if records.get(name) else "cannot be read by this release" if name in records else "is absent"
        )
        by_state[state].append(name)
    command = f"{exam.kubectl} logs -l app.kubernetes.io/name={names.INSTALL_NAME} --tail=100"
    fix = NextStep(f"mend the failures above; if there are none, see why the leader writes none: {command}", command)
    for state, namespaces in by_state.items():
        yield warn(f"the traffic record {state} in {first_few(namespaces)}, so no measurements are shown there", fix)


def _gaps(exam: Examination, record: TrafficRecord, pods: MeterPods) -> Iterator[Diagnosis]:
    """Those of the record's last round. A record keeps the others only to explain its totals."""
    zones = defaultdict(list)
    for gap in record.gaps:
        is_explained = gap.cause is GapCause.NO_METER and not pods.were_all_running(gap.zone, record.written_at)
        if gap.last_seen >= record.written_at and not is_explained:
            zones[gap.cause].append(gap.zone or "no zone")
    when = datetime.fromtimestamp(record.written_at, UTC).strftime("%H:%M:%S UTC")
    for cause, names_of_zones in zones.items():
        what, fix = _describe(exam, cause)
        yield warn(f"at {when}, on some nodes in {first_few(names_of_zones)}, {what}", fix)


def _describe(exam: Examination, cause: GapCause) -> tuple[str, NextStep | str]:
    match cause:
        case GapCause.NO_METER:
            command = f"{exam.kubectl} logs daemonset/{names.METER} --all-pods --tail=5"
            port = exam.install.config.meter.port
            fix = NextStep(f"let the nodes reach podwright's pods on port {port}; if they can, see {command}", command)
            return "the meter ran but did not report to the leader", fix
        case GapCause.BYPASSED:
            return "connections to Services bypassed netfilter, where the meter counts", (
                f"if kube-proxy should run there, check it; under an eBPF data plane, {NAME_CLIENTS}"
            )
        case GapCause.TOO_MANY_SERVICE_PAIRS:
            return "pods called more pairs of Service and server than the meter can count", (
                f"look for a pod that scans Services; if there is none, {NAME_CLIENTS}"
            )
        case GapCause.TOO_MANY_DIRECT_DIALS:
            return "pods dialled more addresses than the meter can count, so the bill misses some direct calls", (
                "look for a pod that scans addresses"
            )
