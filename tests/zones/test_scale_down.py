from benchmarks.scale_down import POOL, add_uneven_zones, deploy, scale, settle
from tests.objects import make_service
from tests.support import Space, metric
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.kube.objects import annotations_of
from webhook.zones.rules.scale_down import DELETION_COST


def test_a_scale_down_stays_even_and_leaves_other_costs(plane):
    plane.kubectl("delete", "nodes", "--all")
    add_uneven_zones(plane)
    install, space = LocalInstall(plane).start(), Space(plane)
    deploy(space, 12, balanced=True)
    assert settle(space, 12) == [4, 4, 4]
    assert (scale(space, 6), scale(space, 3)) == ([2, 2, 2], [1, 1, 1])
    assert metric(install, "podwright_deletion_cost_writes_total") <= 12

    scale(space, 9)
    costly = [pod["metadata"]["name"] for pod in space.pods() if DELETION_COST in annotations_of(pod)]
    space.kubectl("annotate", "pod", costly[0], f"{DELETION_COST}=100", "--overwrite")
    space.kubectl("annotate", "pod", costly[1], f"{names.SCALE_DOWN}-")
    space.wait_for_pod(lambda pod: DELETION_COST not in annotations_of(pod), costly[1])
    assert annotations_of(space.pod(costly[0]))[DELETION_COST] == "100"

    space.create(make_service(trafficDistribution="PreferClose"))
    assert "zone-balance" not in space.podwright("audit").stdout
    plane.add_node("new", {names.ZONE: "d", POOL: "yes"})
    report = space.podwright("audit").stdout
    assert "uneven: a 3, b 3, c 3, d 0" in report and "may run in every zone" in report
