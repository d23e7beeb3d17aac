import time

from tests.objects import make_pod, zone_of
from tests.support import relabel_node, unique
from tests.support.diagnosing import findings
from webhook.names import REGION, ZONE


def test_a_label_that_changes_back_troubles_only_what_started_meanwhile(space):
    node = unique("node")
    space.plane.add_node(node, {ZONE: "eu-west-1a", REGION: "eu-west-1"}, [{"key": "mine", "effect": "NoSchedule"}])

    def start(name):
        space.create(make_pod(name, command=None, spec={"nodeName": node}))
        space.plane.mark_running(space.labelled(name), "10.244.0.9")
        time.sleep(1.1)  # statuses count whole seconds

    def move_to(zone):
        relabel_node(space.plane, node, {ZONE: zone})
        space.wait_for_pods(len(space.pods()), lambda pod: zone_of(pod) == zone)
        return [each["name"] for each in findings(space, "late-topology")]

    try:
        start("before")
        assert move_to("eu-west-1b") == ["before"]
        start("meanwhile")
        assert move_to("eu-west-1a") == ["meanwhile"]
    finally:
        space.kubectl("delete", "pods", "--all", "--force")
        space.plane.kubectl("delete", "node", node)
