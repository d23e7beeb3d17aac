"""What `zones` promises before podwright is installed is what the real webhook then writes."""

import json
import shlex

import pytest

from tests.support import Space
from tests.support.routing import add_pods, add_service, install_routing, wait_for_outcome
from tests.support.services import endpoints
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes

pytestmark = pytest.mark.cluster


def view(space, *arguments):
    return json.loads(space.podwright("zones", "app", "-o", "json", *arguments).stdout)["services"][0]


def shown(figures):
    return round(figures["crossZoneShare"], 2), round(figures["busiestLoad"], 2)


def test_following_the_advice_brings_the_promised_gain():
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        space, callers = Space(plane, {}), Space(plane, {})
        add_pods(space, (1, 4, 4))
        add_pods(callers, (1, 3, 1), app="web")
        add_service(space, annotations={"service.kubernetes.io/topology-mode": "Disabled"})
        wait_for("the slices", lambda: len(endpoints(space)) == 9)
        before = view(space)
        assert (before["routing"], shown(before), shown(before["whenGuarded"])) == ("none", (0.89, 1), (0.83, 1.5))
        assert before["nextSteps"][0].startswith("helm install")
        assert shown(view(space, "--max-load", "3")["whenGuarded"]) == (0.67, 3)

        install_routing(plane, zones={"routing": True, "maxLoad": 1.4})
        promise = view(space, "--clients", "app=web", "--clients-namespace", callers.name)
        assert promise["whenGuarded"]["busiestLoad"] <= 1.4
        for command in promise["nextSteps"]:
            plane.kubectl(*shlex.split(command)[1:])
        guarded = promise["whenGuarded"]
        wait_for_outcome(space, guarded["crossZoneShare"], guarded["busiestLoad"], {"a": 1, "b": 3, "c": 1})
        after = view(space)
        assert (after["routing"], shown(after), after["nextSteps"]) == ("guarded", shown(guarded), [])
        assert shown(view(space, "--clients", "app=app")) != shown(after)  # the flag wins

        space.kubectl("annotate", "--overwrite", "service", "app", f"{names.CLIENTS}=app=absent")
        wait_for("the hints for unknown clients", lambda: view(space)["busiestLoad"] <= 1.4)
        lost = view(space)
        assert (lost["routing"], lost["clients"]) == ("guarded", "unknown") and "no such pod" in " ".join(
            lost["advice"]
        )
