"""Variables that came late, and those that may have no value. The fix must be the one that gives them a value."""

import json
import time

import pytest

from tests.objects import make_pod, make_view, make_workload, owned_by, zone_of
from tests.support import Space, relabel_node, unique
from tests.support.diagnosing import findings
from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.names import REGION, ZONE
from webhook.topology.audit.env import unguarded_topology


def test_a_label_that_changes_back_troubles_only_what_started_meanwhile(space):
    node = unique("node")
    space.plane.add_node(node, {ZONE: "eu-west-1a", REGION: "eu-west-1"}, [{"key": "mine", "effect": "NoSchedule"}])

    def start(name):
        space.create(make_pod(name, command=None, spec={"nodeName": node}))
        space.plane.mark_running(space.labelled(name), "10.244.0.9")
        time.sleep(1.1)  # statuses count whole seconds

    def move_to(zone):
        relabel_node(space.plane, node, {ZONE: zone})
        space.wait_for_pods(len(space.pods()), lambda pod: zone_of(pod) == zone)
        return [each["name"] for each in findings(space, "late-topology")]

    try:
        start("before")
        assert move_to("eu-west-1b") == ["before"]
        start("meanwhile")
        assert move_to("eu-west-1a") == ["meanwhile"]
    finally:
        space.kubectl("delete", "pods", "--all", "--force")
        space.plane.kubectl("delete", "node", node)


READS_ZONE = {"args": ["$(K8S_NODE_ZONE)"]}
REQUIRE = {names.TOPOLOGY: "require"}
OPT_IN = "label the namespace podwright.dev/enabled=true podwright.dev/probes=verified podwright.dev/topology=require"


@pytest.mark.parametrize(
    ("config", "labels", "before_opt_in", "fix"),
    [
        ({}, REQUIRE, False, None),
        ({}, {}, False, "label the namespace podwright.dev/topology=require"),
        ({}, {}, True, OPT_IN),
        ({}, REQUIRE, True, OPT_IN),
        ({"skipOwners": ["ReplicaSet"]}, REQUIRE, False, "take the controller's kind out of the config's skipOwners"),
        ({"skipOwners": ["Job"]}, REQUIRE, False, None),
    ],
)
def test_the_fix_fits_the_cause(config, labels, before_opt_in, fix):
    pod = make_pod(container=READS_ZONE, ownerReferences=owned_by("1"))
    audited = AuditedPod(pod, make_view(config, labels=labels), before_opt_in=before_opt_in)
    assert [each.next_step.advice for each in unguarded_topology.check(audited)] == ([fix] if fix else [])


def test_a_workload_with_no_pods_is_told_to_opt_in_and_is_no_bare_pod(install):
    space = Space(install.plane, {})
    pod = make_pod(command=None, container=READS_ZONE, labels={"argocd.argoproj.io/instance": "shop"})
    space.create(make_workload(pod=pod, replicas=0))
    findings = json.loads(space.podwright("audit", "-o", "json").stdout)["findings"]
    fixes = {each["rule"]: each["fix"] for each in findings if each["namespace"] == space.name}
    assert (
        fixes["unguarded-topology"] == OPT_IN.replace(" podwright.dev/probes=verified", "") and "pod-owner" not in fixes
    )
