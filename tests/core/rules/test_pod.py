"""Leaving parts of the change out, and telling which of a pod's settings depend on the injected variables."""

import pytest

from tests.objects import admitted, first_container, make_pod, make_view
from webhook import names
from webhook.config import Config
from webhook.core.rules.parts import Part, dump_parts, lacks_env, load_parts
from webhook.core.rules.pod import admit_pod, resolved_references, variables_used_by


@pytest.mark.parametrize(("address", "reasons"), [(":50051", ["refused"]), ("other:50051", ["other-host"])])
def test_a_refusal_is_blamed_only_on_a_probe_that_would_have_been_rewritten(address, reasons):
    pod = make_pod(command=["grpc_health_probe", f"-addr={address}"])
    [verdict] = admit_pod(pod, make_view(), without=Part.PROBES).probes.verdicts
    assert [objection.reason for objection in verdict.objections] == reasons


@pytest.mark.parametrize("without", [Part(value) for value in range(32)])
def test_parts_can_be_read_back(without):
    assert load_parts(dump_parts(without)) == without


@pytest.mark.parametrize(
    ("container", "used"),
    [
        ({}, False),
        ({"args": ["--zone=$(K8S_NODE_ZONE)"]}, True),
        ({"command": ["sh", "-c", "echo ${K8S_NODE_ZONE}"]}, True),
        ({"env": [{"name": "RACK", "value": "$(K8S_NODE_ZONE)"}]}, True),
        ({"env": [{"name": "K8S_NODE_ZONE", "value": "mine"}], "args": ["$(K8S_NODE_ZONE)"]}, False),
    ],
)
def test_which_injected_variables_a_pod_refers_to(container, used):
    assert variables_used_by(admitted(make_pod(container=container)), Config()) == (["K8S_NODE_ZONE"] if used else [])


def test_only_what_depends_on_a_fact_is_resolved():
    env = [{"name": "RACK", "value": "$(K8S_NODE_ZONE)-1"}, {"name": "PORT", "value": "80"}]
    pod = make_pod(container={"env": env, "args": ["--rack=$(RACK)", "--port=$(PORT)"]}, spec={"nodeName": "n"})
    pod = admitted(pod, facts={names.ZONE: "a"})
    assert resolved_references(pod, first_container(pod)) == ["RACK=a-1", "--rack=a-1"]


def test_a_pod_lacks_the_env_if_any_container_lacks_any_of_it():
    pod = admitted(make_pod())
    assert lacks_env(make_pod(), Config()) and not lacks_env(pod, Config())
    pod["spec"]["initContainers"] = [{"name": "init", "env": first_container(pod)["env"][1:]}]
    assert lacks_env(pod, Config())
