"""--as, --as-group, --request-timeout and --kubeconfig, on the direct route and through kubectl."""

import json
import socketserver
import subprocess
import time

import pytest

from tests.kube.client.conftest import REVIEW, WHO_AM_I
from tests.kube.client.middlemen import serving, tunnel
from tests.objects import make_pod
from tests.support import podwright
from webhook.cli.options import Connection, timeout_seconds
from webhook.errors import UserError
from webhook.kube.client.kubeconfig import LONGEST_TIMEOUT
from webhook.kube.client.paths import path


@pytest.fixture(params=["direct", "through kubectl"])
def login(request, machine):
    """A user's fields. Only a plugin makes podwright go through kubectl."""
    return {"token": machine.token} if request.param == "direct" else machine.plugin(token=machine.token)


def connect(kubeconfig=None, user=None, groups=None, timeout=None):
    return Connection(kubeconfig, None, user, groups, timeout).open()


def who(cluster):
    return cluster.send("POST", WHO_AM_I, body=REVIEW)["status"]["userInfo"]


@pytest.mark.parametrize(
    ("stored", "user", "groups"),
    [
        ({}, "ci", []),
        ({}, "zo\u00eb \u738b", ["a", "b,c", "--d"]),
        ({"as": "old", "as-uid": "7", "as-groups": ["old"]}, "ci", []),
        ({"as": "old", "as-groups": ["old"]}, "", ["new"]),
    ],
)
def test_impersonation_means_what_it_does_to_kubectl(machine, login, stored, user, groups):
    machine.write(user=login | stored)
    flags = [f"--as={user}", *(f"--as-group={group}" for group in groups)]
    answer = subprocess.check_output(["kubectl", "auth", "whoami", "-o=json", *flags], stdin=subprocess.DEVNULL)
    expected = json.loads(answer)["status"]["userInfo"]
    assert expected["username"] == (user or "old")
    assert who(connect(user=user, groups=groups)) == expected


@pytest.mark.parametrize(
    ("user", "groups", "cause"), [(None, ["a"], "pass --as"), ("a\nb", [], "line break"), ("a", ["\r"], "line break")]
)
def test_a_bad_identity_is_explained(machine, login, user, groups, cause):
    machine.write(user=login)
    with pytest.raises(UserError, match=cause):
        connect(user=user, groups=groups)


@pytest.mark.parametrize(
    "command", ["audit -A", "doctor", "zones", "preview deploy/a", "migrate --verified .", "remove-binary -A ."]
)
def test_every_command_sends_the_flags(machine, command):
    """The account may read, and impersonate the user but not the group. So a refusal shows that both were sent."""
    plane, account = machine.plane, command.split()[0]
    plane.kubectl("create", "serviceaccount", account)
    rules = [
        {"verbs": ["get", "list"], "apiGroups": ["*"], "resources": ["*"]},
        {"verbs": ["impersonate"], "apiGroups": [""], "resources": ["users"], "resourceNames": ["ci"]},
    ]
    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    plane.cluster.send("POST", roles, body={"metadata": {"name": account}, "rules": rules})
    plane.kubectl(
        "create", "clusterrolebinding", account, f"--clusterrole={account}", f"--serviceaccount=default:{account}"
    )
    (machine.folder / "pod.json").write_text(json.dumps(make_pod()))
    options = {"kubeconfig": plane.kubeconfig_for("default", account), "cwd": machine.folder}
    result = podwright(*command.split(), "--as=ci", "--as-group=team", **options)
    said = result.stdout + result.stderr
    assert '"team" is forbidden' in said or "--verified needs to read" in said, said
    assert "--request-timeout takes" in podwright(*command.split(), "--request-timeout=soon", **options).stderr


class Slow(socketserver.StreamRequestHandler):
    def handle(self):
        time.sleep(0.6)
        tunnel(self)


def test_the_timeout_replaces_that_of_every_request_but_a_watch(machine, login, plane):
    with serving(Slow, plane=plane) as slow:
        machine.write({"server": f"https://127.0.0.1:{slow.port}"}, login)
        with pytest.raises(UserError, match="timed out"):
            connect(timeout="100ms").get("/version")
        for longer in "1m", "0":
            assert "gitVersion" in connect(timeout=longer).get("/version", timeout=0.1)
        cluster = connect(timeout="100ms")
        watch = cluster.open("GET", path("namespaces"), {"watch": "true"})
        assert json.loads(next(watch.stream()).splitlines()[0])["type"] == "ADDED"
        watch.close()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("5", 5), ("1m30s", 90), ("1.5h", 5400), ("250ms", 0.25)]
    + [(text, LONGEST_TIMEOUT) for text in ("0", "0s", "99999h")],
)
def test_durations(text, seconds):
    assert timeout_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "1.5", "-1s", "-1", "1d", "s", "5 s", "\u0663", "9" * 30])
def test_a_bad_duration_is_explained(text):
    with pytest.raises(UserError, match="such as 30, 500ms or 1m30s"):
        timeout_seconds(text)


def test_a_colon_in_the_name_of_the_kubeconfig(machine, login):
    name = "arn:aws:eks:eu-west-1"
    machine.write(user=login | {"as": "whole"}, file=name)
    machine.write(user=login | {"as": "part"}, file="arn")
    assert who(connect(machine.folder / name))["username"] == "whole"
    assert who(connect(machine.folder / "arn:absent"))["username"] == "part"
    machine.setenv("KUBECONFIG", str(machine.folder / name))
    assert who(connect()) == machine.kubectl_says() and machine.kubectl_says()["username"] == "part"
