"""One kubeconfig must mean one cluster and one user, to kubectl and to podwright. None stands for an error."""

import base64
import json
import os

import pytest
import yaml

from tests.kube.client.middlemen import Gateway, Proxy, Socks, serving
from tests.support import podwright

FULLY = {"as": "ci", "as-uid": "7", "as-groups": ["a", "b,c"], "as-user-extra": {"example.com/scope": ["r", "w"]}}


def assert_all_agree(machine, user):
    expected = machine.kubectl_says()
    assert (expected and expected["username"]) == user
    assert machine.podwright_says() == expected
    machine.hide_kubectl()
    assert machine.podwright_says() == expected


@pytest.mark.parametrize(
    ("files", "user"),
    [
        ("staging prod", "staging"),
        ("prod staging", "prod"),
        ("empty absent staging", "staging"),
        ("no-current prod", "prod"),
        ("staging no-current", "staging"),
        ("points-at-prod staging prod", "prod"),
        ("same-names staging", "other"),
        ("points-at-prod staging", None),
        ("twice", None),
    ],
)
def test_lists(machine, files, user):
    for file, name, current, acts_as in [
        ("staging", "staging", "staging", "staging"),
        ("prod", "prod", "prod", "prod"),
        ("same-names", "staging", "staging", "other"),
        ("no-current", "none", "", "nobody"),
    ]:
        machine.write(user={"token": machine.token, "as": acts_as}, file=file, name=name, current=current)
    (machine.folder / "empty").write_text("")
    (machine.folder / "points-at-prod").write_text("current-context: prod\n")
    twice = (machine.folder / "prod").read_text() + "- {name: prod, user: {token: other}}\n"
    (machine.folder / "twice").write_text(twice)
    machine.setenv("KUBECONFIG", os.pathsep.join(str(machine.folder / file) for file in files.split()))
    assert_all_agree(machine, user)


def data(file):
    return base64.b64encode(file.read_bytes()).decode()


def old_ca(old, file="ca.crt"):
    return {"tls-server-name": "old.test", "certificate-authority": "", "certificate-authority-data": data(old / file)}


def carol(old):
    return {"client-certificate": f"{old}/carol.crt", "client-key-data": data(old / "carol.key")}


def plugin_with_certificate(machine, old):
    pair = {"clientCertificateData": (old / "carol.crt").read_text(), "clientKeyData": (old / "carol.key").read_text()}
    return machine.plugin(**pair)


def token_file(machine):
    (machine.folder / "token").write_text(f"{machine.token}\n")
    return {"tokenFile": "token"}


# Each gives the cluster's fields and the user.
ENTRIES = {
    "impersonation": ("ci", lambda m, old: ({}, {"token": m.token} | FULLY)),
    "CA with no key identifier": ("admin", lambda m, old: (old_ca(old), None)),
    "the server's own certificate as CA": ("admin", lambda m, old: (old_ca(old, "old.test.crt"), None)),
    "another CA": (None, lambda m, old: (old_ca(old) | {"tls-server-name": ""}, None)),
    "another name": (None, lambda m, old: ({"tls-server-name": "other.test"}, None)),
    "no CA": (None, lambda m, old: ({"certificate-authority": ""}, None)),
    "insecure": ("admin", lambda m, old: ({"certificate-authority": "", "insecure-skip-tls-verify": True}, None)),
    "client certificate": ("carol", lambda m, old: ({}, carol(old) | {"token": ""})),
    "token file": ("admin", lambda m, old: ({}, token_file(m))),
    "token file over token": ("admin", lambda m, old: ({}, token_file(m) | {"token": "wrong"})),
    "token with a line break": (None, lambda m, old: ({}, {"token": "a\nb"})),
    "insecure, in quotes": (None, lambda m, old: ({"insecure-skip-tls-verify": "false"}, None)),
    "wrong token": (None, lambda m, old: ({}, {"token": "wrong"})),
    "plugin": ("admin", lambda m, old: ({}, m.plugin(token=m.token))),
    "plugin and impersonation": ("ci", lambda m, old: ({}, m.plugin(token=m.token) | FULLY)),
    "plugin with a certificate": ("carol", lambda m, old: ({}, plugin_with_certificate(m, old))),
    "plugin that fails": (None, lambda m, old: ({}, m.plugin("exit 3"))),
    "plugin that gives nothing": (None, lambda m, old: ({}, m.plugin())),
    "unknown auth provider": (None, lambda m, old: ({}, {"auth-provider": {"name": "other"}})),
}


@pytest.mark.parametrize("case", ENTRIES)
def test_entries(machine, old, case):
    user, entries = ENTRIES[case]
    machine.write(*entries(machine, old))
    assert_all_agree(machine, user)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_saved_on_windows(machine, encoding):
    machine.write()
    file = machine.folder / "config"
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert_all_agree(machine, "admin")


def test_json_with_tabs(machine):
    machine.write()
    file = machine.folder / "config"
    file.write_text(json.dumps(yaml.safe_load(file.read_text()), indent="\t"))
    assert_all_agree(machine, "admin")


def test_a_kubeconfig_from_a_pipe(machine):
    machine.write(user=machine.plugin(token=machine.token))
    text = (machine.folder / "config").read_text().replace("./plugin", f"{machine.folder}/plugin")
    assert podwright("zones", "--kubeconfig=/dev/stdin", stdin=text).returncode == 0


def test_a_server_with_a_path(machine, plane):
    with serving(Gateway, plane.directory, plane=plane, refusals=[]) as gateway:
        machine.write({"server": f"https://127.0.0.1:{gateway.port}/k8s/one/"}, token_file(machine))
        assert_all_agree(machine, "admin")


def test_a_token_is_not_sent_in_the_clear(machine, plane):
    with serving(Gateway, plane=plane, refusals=[]) as gateway:
        machine.write({"server": f"http://127.0.0.1:{gateway.port}/k8s/one"})
        assert_all_agree(machine, None)
        assert "system:anonymous" in machine.error


@pytest.mark.parametrize(
    ("host", "settings", "user", "tunnels"),
    [
        ("127.0.0.1", {"HTTPS_PROXY": "http://{login}"}, "admin", 0),
        ("localhost", {"https_proxy": "http://{login}"}, "admin", 0),
        # This address reaches our server too, but does not count as loopback.
        ("0.0.0.0", {"HTTPS_PROXY": "http://{login}"}, "admin", 3),
        ("0.0.0.0", {"HTTPS_PROXY": "{login}"}, "admin", 3),
        ("0.0.0.0", {"HTTPS_PROXY": "http://{login}", "NO_PROXY": "0.0.0.0/8"}, "admin", 0),
        ("0.0.0.0", {"HTTP_PROXY": "http://{login}", "ALL_PROXY": "http://{login}"}, "admin", 0),
        ("127.0.0.1", {"proxy-url": "http://{login}", "NO_PROXY": "*"}, "admin", 3),
        ("127.0.0.1", {"proxy-url": "http://x{login}"}, None, 0),
    ],
)
def test_proxies(machine, plane, host, settings, user, tunnels):
    with serving(Proxy, plane=plane) as proxy:
        given = {key: value.format(login=f"me:p%40ss@127.0.0.1:{proxy.port}") for key, value in settings.items()}
        server = {"server": f"https://{host}:{plane.port}", "tls-server-name": "127.0.0.1"}
        machine.write(server | {"proxy-url": given.pop("proxy-url", "")})
        for name, value in given.items():
            machine.setenv(name, value)
        assert_all_agree(machine, user)
        assert proxy.calls == tunnels


def test_socks(machine, plane):
    with serving(Socks, plane=plane) as proxy:
        machine.write({"proxy-url": f"socks5://127.0.0.1:{proxy.port}"})
        assert machine.podwright_says() == machine.kubectl_says() and proxy.calls == 2
        machine.hide_kubectl()
        assert machine.podwright_says() is None and "socks5 proxy needs kubectl" in machine.error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no current context"),
        ('token: "SECRET', "line 1"),
        ("[1]", "is not a kubeconfig"),
        ("current-context: a", "no context named 'a'"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: b}}]", "no cluster named 'b'"),
    ],
)
def test_a_broken_kubeconfig_is_explained(machine, text, cause):
    (machine.folder / "config").write_text(text)
    assert machine.podwright_says() is None and cause in machine.error and "SECRET" not in machine.error


def test_a_user_with_no_credentials_is_anonymous_where_kubectl_would_prompt(machine):
    machine.write(user={})
    assert machine.podwright_says() is None and "system:anonymous" in machine.error
