"""What the chart's values render, alone and under a parent chart."""

import json
import shutil
import subprocess
from base64 import b64decode, b64encode, encodebytes
from datetime import UTC, datetime

import pytest
import yaml
from pydantic import ValidationError

from scripts.render_manifests import MANIFESTS, helm, template
from tests.support.chart import ALL_OBJECTS, objects_of, one, pod_spec, with_values
from webhook.config import Config
from webhook.core.certificates import issue

NAME = "app.kubernetes.io/name"
ISSUED = issue(["podwright"], datetime.now(UTC))


@pytest.fixture(params=[3, 4], ids="helm{}".format)
def parent(request, tmp_path):
    shutil.copytree(MANIFESTS / "chart", tmp_path / "charts/podwright")

    def render(values, **dependency):
        dependencies = [{"name": "podwright", "version": "*", **dependency}]
        chart = {"apiVersion": "v2", "name": "platform", "version": "9.9.9", "dependencies": dependencies}
        (tmp_path / "Chart.yaml").write_text(json.dumps(chart))
        (tmp_path / "values.yaml").write_text(json.dumps(values))
        command = [helm(request.param), "template", "platform", tmp_path, "-n", "podwright-system"]
        return objects_of(subprocess.run([*command, "--kube-version=1.34.0"], capture_output=True, text=True))

    return render


def test_a_subchart_is_the_same_chart_under_any_name(parent):
    values = {"hook": {"enabled": True, "replicas": 3}, "global": {"anything": {"else": 1}}}
    assert parent(values, alias="hook", condition="hook.enabled") == objects_of(template("--set=replicas=3"))


def test_a_parent_can_turn_it_off(parent):
    assert parent({}, condition="podwright.enabled")
    assert parent({"podwright": {"enabled": False}}, condition="podwright.enabled") == []
    assert parent({"podwright": {"enabled": False}}) == []
    assert parent({"tags": {"hooks": False}}, condition="podwright.enabled", tags=["hooks"]) == []


def test_a_parents_globals_reach_the_pod(parent):
    shared = {"imageRegistry": "mirror.example", "imagePullSecrets": ["a", {"name": "b"}]}
    own = {"imagePullSecrets": [{"name": "a"}, {"name": "c"}], "image": {"repository": "x.example/app", "tag": "1"}}
    spec = pod_spec(parent({"global": shared, "podwright": own}))
    assert spec["imagePullSecrets"] == [{"name": name} for name in "abc"]
    assert spec["containers"][0]["image"] == "mirror.example/app:1"


@pytest.mark.parametrize(
    ("shared", "secrets"),
    [
        ({"imagePullSecrets": "a"}, ["a"]),
        ({"imagePullSecrets": {"name": "a", "create": True}}, ["a"]),
        ({"imagePullSecrets": ["", None, 1, {}, {"name": "a", "registry": "b"}]}, ["a"]),
        ({"imagePullSecrets": "", "imageRegistry": {"host": "mirror.example"}}, []),
        ({"imagePullSecrets": False, "imageRegistry": True}, []),
    ],
    ids=str,
)
def test_globals_may_have_the_shape_that_another_chart_wants(parent, shared, secrets):
    spec = pod_spec(parent({"global": shared}))
    assert spec.get("imagePullSecrets", []) == [{"name": name} for name in secrets]
    assert spec["containers"][0]["image"].startswith("registry.example/podwright:")


def test_the_probes_section_may_be_null():
    config_map = one("ConfigMap", objects_of(template("--set=config.probes=null")))
    assert "probes" not in yaml.safe_load(config_map["data"]["config.yaml"])


def test_disabled_renders_nothing_whatever_else_is_on():
    assert objects_of(template(*ALL_OBJECTS, "--set=enabled=false")) == []


@pytest.mark.parametrize(
    ("repository", "path"),
    [
        ("a.example/b/app", "b/app"),
        ("host:5000/app", "app"),
        ("localhost/app", "app"),
        ("b/app", "b/app"),
        ("a.b", "a.b"),
    ],
)
def test_the_global_registry_replaces_only_a_host(repository, path):
    values = {"global": {"imageRegistry": "m.example/x/"}, "image": {"repository": repository, "digest": "sha256:0"}}
    assert pod_spec(objects_of(with_values(values)))["containers"][0]["image"] == f"m.example/x/{path}@sha256:0"


def test_common_labels_are_everywhere_but_in_selectors():
    common = {"team": "no", "1": "", "a": "common", NAME: "other"}
    plain = objects_of(template(*ALL_OBJECTS))
    labelled = objects_of(with_values({"commonLabels": common, "serviceMonitor.labels": {NAME: "x"}}, *ALL_OBJECTS))
    for objects in plain, labelled:
        meter = one("DaemonSet", objects)["spec"].pop("template")
        objects.append(one("Deployment", objects)["spec"].pop("template"))
    for before, after in zip(plain, labelled, strict=True):
        assert before["metadata"]["labels"][NAME] == "podwright"
        before["metadata"]["labels"] = common | before["metadata"]["labels"]
        assert after == before
    assert meter["metadata"]["labels"]["team"] == "no"
    assert labelled[-1]["metadata"]["labels"]["a"] == one("PrometheusRule", labelled)["metadata"]["labels"]["a"] == "b"


def test_env_and_security_contexts_add_to_the_defaults(parent):
    env = [
        {"name": "A", "value": "{{ x }}: 1"},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "b", "key": "b"}}},
    ]
    values = {
        "extraEnv": env,
        "podSecurityContext": {"runAsUser": 1000660000},
        "securityContext": {"readOnlyRootFilesystem": False, "capabilities": {"add": ["KILL"]}},
    }
    spec = pod_spec(parent({"podwright": values}))
    assert spec["containers"][0]["env"][1:] == env
    seccomp = {"type": "RuntimeDefault"}
    assert spec["securityContext"] == {"runAsUser": 1000660000, "runAsNonRoot": True, "seccompProfile": seccomp}
    assert spec["containers"][0]["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": False,
        "capabilities": {"add": ["KILL"], "drop": ["ALL"]},
    }


def test_a_parent_drops_a_default_of_a_security_context(parent):
    values = {
        "podSecurityContext": {"seccompProfile": "", "runAsGroup": 0},
        "securityContext": {"readOnlyRootFilesystem": "", "capabilities": ""},
    }
    spec = pod_spec(parent({"podwright": values}))
    assert spec["securityContext"] == {"runAsNonRoot": True, "runAsGroup": 0}
    assert spec["containers"][0]["securityContext"] == {"allowPrivilegeEscalation": False}


def test_null_drops_a_default_of_a_security_context():
    spec = pod_spec(objects_of(template("--set=podSecurityContext.seccompProfile=null")))
    assert spec["securityContext"] == {"runAsNonRoot": True}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"enabled": "false"}, "enabled"),
        ({"extraEnv": [{"name": "POD_NAME", "value": "a"}]}, "POD_NAME is set already"),
        ({"extraEnv": [{"name": "A"}, {"name": "A"}]}, "A is set already"),
        ({"extraEnv": [{"name": "A", "value": 1}]}, "extraEnv"),
        ({"commonLabels": {"team": "a b"}}, "commonLabels"),
    ],
    ids=str,
)
def test_what_would_fail_halfway_is_refused(values, cause):
    result = with_values(values)
    assert result.returncode != 0 and cause in result.stderr


@pytest.mark.parametrize("pattern", ["", "*", "*-a", "a*b", "a?", "A", "a-", "a'", "a" * 64])
def test_chart_and_config_refuse_the_same_exclusions(pattern):
    assert "excludeNamespaces" in with_values({"config.excludeNamespaces": [pattern]}).stderr
    with pytest.raises(ValidationError):
        Config.model_validate({"excludeNamespaces": [pattern]})


def with_bundle(tmp_path, content):
    (file := tmp_path / "ca.crt").write_bytes(content)
    return template("--set=tls.mode=secret,tls.secretName=own", f"--set-file=tls.caBundle={file}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b64encode(ISSUED.ca), "base64-encoded already", id="encoded"),
        pytest.param(encodebytes(ISSUED.ca), "base64-encoded already", id="encoded in lines"),
        pytest.param(b"certs/ca.crt", "no PEM certificate", id="path"),
        pytest.param(ISSUED.key, "no PEM certificate", id="key"),
        pytest.param(ISSUED.ca[:200], "no PEM certificate", id="cut short"),
        pytest.param(ISSUED.ca.replace(b"\n", b" "), "no PEM certificate", id="folded"),
        pytest.param(ISSUED.ca.decode().encode("utf-16"), "UTF-8", id="UTF-16"),
    ],
)
def test_a_bundle_that_the_api_server_cannot_read_is_refused(tmp_path, content, cause):
    result = with_bundle(tmp_path, content)
    assert result.returncode != 0 and cause in result.stderr


def test_a_bundle_may_have_a_bom_crlf_comments_and_two_certificates(tmp_path):
    pem = (ISSUED.ca + b"# the next one\n" + ISSUED.ca).replace(b"\n", b"\r\n")
    configuration = one("MutatingWebhookConfiguration", objects_of(with_bundle(tmp_path, b"\xef\xbb\xbf" + pem)))
    assert {b64decode(each["clientConfig"]["caBundle"]) for each in configuration["webhooks"]} == {pem}


def test_labels_off_reaches_the_config_and_the_rights():
    for labels in True, False:
        objects = objects_of(with_values({"config.topology.labels": labels, "config.reports.publishEveryMinutes": 5}))
        assert yaml.safe_load(one("ConfigMap", objects)["data"]["config.yaml"])["topology"] == {"labels": labels}
        assert ("networkpolicies" in str(one("ClusterRole", objects))) is not labels
    refused = with_values({"config.topology.labels": False, "config.zones.services": True})
    assert "config.zones.services needs config.topology.labels" in refused.stderr
