"""Whether a container may still need grpc_health_probe, or only fetches it."""

import pytest

from tests.objects import PLAIN, exec_probe
from webhook.probes.rules.uses import commands_of, only_fetches_tool, possible_uses_of_tool, runs_script

WGET = "wget -O /tools/grpc_health_probe https://example.com/grpc_health_probe"


@pytest.mark.parametrize(
    ("container", "uses", "script"),
    [
        ({"livenessProbe": exec_probe(PLAIN)}, ["livenessProbe"], "grpc_health_probe"),
        ({"livenessProbe": exec_probe(["/opt/live.sh"])}, ["livenessProbe"], "live.sh"),
        ({"livenessProbe": exec_probe(["/server", "ping"])}, ["livenessProbe"], ""),
        ({"livenessProbe": exec_probe(["cat", "/tmp/healthy"])}, [], ""),
        ({"lifecycle": {"preStop": exec_probe(["sh", "-c", "sleep 5"])}}, [], ""),
        ({"lifecycle": {"preStop": exec_probe(["sh", "-c", "sleep 5; drain.sh"])}}, ["preStop"], "drain.sh"),
        ({"command": ["/opt/start.sh"]}, [], ""),
        ({"args": PLAIN}, ["command"], ""),
    ],
)
def test_what_may_call_the_tool(container, uses, script):
    assert possible_uses_of_tool(container) == uses
    assert [runs_script(command) for command in commands_of(container)] == [script]


@pytest.mark.parametrize(
    ("script", "only_fetches"),
    [
        (WGET, True),
        (f"set -e\n# the probe\nV=1\n{WGET} && chmod +x /tools/*", True),
        (f"{WGET} && /migrate", False),
        (f"{WGET} && cp /config /tools", False),
        (f"{WGET} && echo done > /tools/ready", False),
        ("chmod +x /tools/grpc_health_probe", False),
        ("wget https://example.com/other", False),
    ],
)
def test_a_container_that_does_anything_else_does_not_only_fetch_it(script, only_fetches):
    assert only_fetches_tool({"command": ["/bin/sh", "-c"], "args": [script]}) is only_fetches
