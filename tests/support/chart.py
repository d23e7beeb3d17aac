"""Values for the chart, and reading what they render."""

import json

import yaml

from scripts.render_manifests import template

EVERYTHING = (
    "tls.mode=cert-manager,tls.clientCA.configMapName=ca,hostNetwork=true,networkPolicy.enabled=true,"
    "serviceMonitor.enabled=true,alerts.enabled=true,alerts.labels.a=b,podLabels.a=b,nodeSelector.a=b,"
    "config.reports.publishEveryMinutes=5,meter.enabled=true"
)
ALL_OBJECTS = "--set", f"{EVERYTHING},config.zones.services=true"


class UniqueKeys(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        keys = [key.value for key, _ in node.value]
        assert len(keys) == len(set(keys)), keys
        return super().construct_mapping(node, deep)


def objects_of(result):
    assert result.returncode == 0, result.stderr
    return [obj for obj in yaml.load_all(result.stdout, UniqueKeys) if obj]


def one(kind, objects):
    [found] = [obj for obj in objects if obj.get("kind") == kind]
    return found


def pod_spec(objects):
    return one("Deployment", objects)["spec"]["template"]["spec"]


def with_values(values, *arguments):
    return template(*arguments, *(f"--set-json={key}={json.dumps(value)}" for key, value in values.items()))
