"""`doctor -A` where podwright is not installed."""

import json

from tests.objects import make_workload
from tests.support import Space, podwright
from tests.support.diagnosing import NO_GRPC, enforce
from webhook import names


def rehearsals(plane, *flags):
    result = podwright("doctor", "-A", "-o=json", *flags, kubeconfig=plane.kubeconfig)
    checks = json.loads(result.stdout)["checks"]
    return result.returncode, [(each["grade"], each["message"]) for each in checks if each["check"] == "rehearsal"]


def grades_of(space, found):
    return [grade for grade, message in found if space.name in message]


def test_every_namespace_that_could_opt_in_is_rehearsed(plane):
    plane.cluster.send("POST", "/apis/apps/v1/namespaces/kube-system/deployments", body=make_workload(replicas=0))
    assert rehearsals(plane) == (0, [("skip", "no namespace has a workload to rehearse")])

    clean, refusing, opted_out = Space(plane), Space(plane, {}), Space(plane, {names.ENABLED: "false"})
    for space in clean, refusing, opted_out:
        space.create(make_workload(replicas=0))
    enforce(refusing, NO_GRPC, "house rule 7")
    code, found = rehearsals(plane)
    assert (code, len(found), grades_of(clean, found), grades_of(refusing, found)) == (1, 2, ["ok"], ["fail"])

    # A namespace that the user may not read does not hide those after it.
    plane.kubectl("create", "clusterrole", "lister", "--verb=get,list", "--resource=namespaces")
    plane.kubectl("create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=ci")
    refusing.kubectl("create", "rolebinding", "admin", "--clusterrole=cluster-admin", "--user=ci")
    _, found = rehearsals(plane, "--as=ci")
    assert (grades_of(clean, found), grades_of(refusing, found)) == (["warn"], ["fail"])
