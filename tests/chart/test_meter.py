"""What meter.enabled adds to the chart."""

import json

import pytest

from scripts.render_manifests import MANIFESTS
from tests.support.chart import ALL_OBJECTS, objects_of, one, pod_spec, with_values
from webhook import names
from webhook.config import Meter
from webhook.core.install.config_file import parse_config

ON = {"meter.enabled": True}


def meter_spec(objects):
    return one("DaemonSet", objects)["spec"]["template"]["spec"]


def test_nothing_of_the_meter_is_there_while_it_is_off():
    values = {"meter.serviceMetrics": True, "networkPolicy.meterFrom": [{"podSelector": {}}], "meter.enabled": False}
    rendered = json.dumps(objects_of(with_values(values, "--set=networkPolicy.enabled=true")))
    assert [word for word in ("meter", "trafficrecord", "tokenreview", "POD_IP") if word in rendered] == []


def test_no_value_of_the_replicas_widens_the_meters_rights():
    wide = {"securityContext": {"privileged": True}, "podSecurityContext": {"runAsUser": 1000}, "hostNetwork": True}
    spec = meter_spec(objects_of(with_values(ON | wide)))
    [container], [volume] = spec["containers"], spec["volumes"]
    assert {field for field in spec if field.startswith("host")} == {"hostNetwork"}
    assert spec["securityContext"] == {"runAsUser": 0, "seccompProfile": {"type": "RuntimeDefault"}}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]},
    }
    assert "ports" not in container
    assert volume["projected"]["sources"][0]["serviceAccountToken"]["audience"] == names.METER_AUDIENCE


def test_only_the_daemon_set_selects_the_meters():
    objects = objects_of(with_values({"commonLabels": {"app.kubernetes.io/name": "podwright"}}, *ALL_OBJECTS))
    labels = one("DaemonSet", objects)["spec"]["template"]["metadata"]["labels"]
    selects = {}
    for obj in objects:
        if selector := obj.get("spec", {}).get("selector") or obj.get("spec", {}).get("podSelector"):
            selects[obj["kind"]] = selector.get("matchLabels", selector).items() <= labels.items()
    others = "Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy", "ServiceMonitor"
    assert selects == {"DaemonSet": True} | dict.fromkeys(others, False)


def test_placement_and_resources_go_over_the_defaults():
    given = {
        "priorityClassName": "high",
        "nodeSelector": {"node-role.kubernetes.io/worker": ""},
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
    }
    resources = {"limits": {"memory": "1Gi"}}
    spec = meter_spec(objects_of(with_values({"meter": {"enabled": True, "resources": resources, **given}})))
    given["nodeSelector"]["kubernetes.io/os"] = "linux"
    assert {field: spec[field] for field in given} == given
    assert spec["containers"][0]["resources"] == resources | {"requests": {"cpu": "10m", "memory": "64Mi"}}


@pytest.mark.parametrize(("host_network", "port"), [(False, 2001), (True, 2002)])
def test_the_meters_port_is_in_the_config_the_pod_and_the_network_policy(host_network, port):
    nodes = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    ports = {"ports.meter": 2001, "hostPorts.meter": 2002, "hostNetwork": host_network}
    objects = objects_of(with_values(ON | ports | {"networkPolicy": {"enabled": True, "meterFrom": nodes}}))
    assert parse_config("chart", one("ConfigMap", objects)["data"]["config.yaml"]).meter.port == port
    assert {"name": "meter", "containerPort": port} in pod_spec(objects)["containers"][0]["ports"]
    assert {"ports": [{"port": "meter"}], "from": nodes} in one("NetworkPolicy", objects)["spec"]["ingress"]


def test_each_setting_reaches_the_config_and_rolls_the_replicas():
    checksums = set()
    for settings in {}, {"serviceMetrics": True}, {"windowSeconds": 86400}:
        objects = objects_of(with_values({"meter": {"enabled": True, **settings}}))
        stored = parse_config("chart", one("ConfigMap", objects)["data"]["config.yaml"])
        assert stored.meter == Meter.model_validate({"enabled": True, **settings})
        checksums |= {*one("Deployment", objects)["spec"]["template"]["metadata"]["annotations"].values()}
    assert len(checksums) == 3


def test_the_schema_has_the_configs_types_and_bounds():
    in_chart = json.loads((MANIFESTS / "chart/values.schema.json").read_text())["properties"]["meter"]["properties"]
    in_config = Meter.model_json_schema()["properties"]
    for key in in_config.keys() - {"port"}:
        assert in_chart[key] == {
            rule: value for rule, value in in_config[key].items() if rule not in ("default", "title")
        }


def test_pod_ip_is_the_users_own_until_the_meter_needs_it():
    own = {"extraEnv": [{"name": "POD_IP", "value": "a"}]}
    assert pod_spec(objects_of(with_values(own)))["containers"][0]["env"][1:] == own["extraEnv"]
    assert "POD_IP is set already" in with_values(own | ON).stderr
