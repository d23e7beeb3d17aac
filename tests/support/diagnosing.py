"""Policies that refuse podwright's changes, and reading what doctor and the audit say of them."""

import json
import re

from tests.objects import make_pod
from tests.support import unique
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path

VERSION = "admissionregistration.k8s.io/v1"
CANARY = {"labels": {"canary": "true"}}
NO_GRPC = "object.spec.containers.all(c, !has(c.readinessProbe) || !has(c.readinessProbe.grpc))"
NO_ENV = "object.spec.containers.all(c, !has(c.env))"
SAME_LABELS = "oldObject == null || object.metadata.?labels == oldObject.metadata.?labels"
KEEP, SKIP = {names.PROBES: "keep"}, {names.TOPOLOGY: "skip"}


def enforce(space, expression, message):
    """Returns a function that lifts the policy. It refuses a canary too, which shows when it is in force."""
    name = unique("policy")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    validations = [
        {"expression": "object.metadata.?labels.canary.orValue('') == ''", "message": "canary"},
        {"expression": expression, "message": message},
    ]
    policy = {"matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector}, "validations": validations}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for resource, spec in ("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding):
        space.cluster.send("POST", path(resource, version=VERSION), body={"metadata": {"name": name}, "spec": spec})

    def in_force():
        try:
            space.create(make_pod("canary", **CANARY), dryRun="All")
        except ApiError as error:
            return name in str(error)
        return False

    def lift():
        space.plane.kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", name)
        wait_for("the policy to go", lambda: not in_force())

    wait_for("the policy", in_force)
    return lift


def doctor(space, check, **options):
    """The exit code, and each diagnosis of one check as a line with its fix."""
    result = space.podwright("doctor", **options)
    assert result.returncode < 2, result.stderr
    lines = re.sub(r"\n +fix:", " fix:", result.stdout).splitlines()
    return result.returncode, [" ".join(line.split()) for line in lines if line.split()[1] == check]


def findings(space, rule=None, **options):
    found = json.loads(space.podwright("audit", "-o", "json", **options).stdout)["findings"]
    return [each for each in found if rule in (None, each["rule"])]


def annotate_template(space, annotations, workload="deployment/app"):
    patch = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
    space.kubectl("patch", workload, "--type=merge", "-p", json.dumps(patch))


def operator_reference(space, kind="Cluster"):
    """The garbage collector leaves alone a pod whose owner's kind it does not know."""
    return [{"apiVersion": "db.example.com/v1", "kind": kind, "name": "db", "uid": space.name, "controller": True}]
