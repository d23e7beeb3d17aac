"""The fix for a variable that may have no value is the one that gives it a value."""

import json

import pytest

from tests.objects import make_pod, make_view, make_workload, owned_by
from tests.support import Space
from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.topology.audit.env import unguarded_topology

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
