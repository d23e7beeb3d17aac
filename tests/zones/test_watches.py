"""What the leader's `serve` costs the API server, by the API server's own count."""

from tests.support import WITHOUT_PROOF, Space, metric, sum_samples
from tests.support.routing import GUARDED, NAMES_CLIENTS, add_pods, add_service, install_routing, wait_for_hints
from tests.support.services import children
from webhook import names
from webhook.demo.process import wait_for
from webhook.zones.rules.managed_services import is_pinned

KINDS = "nodes", "services", "endpointslices"


def open_watches(plane):
    text = plane.cluster.open("GET", "/metrics", accept="text/plain").data.decode()
    text = "".join(line for line in text.splitlines(True) if line.startswith("apiserver_longrunning_requests"))
    return [sum_samples(text, "apiserver_longrunning_requests", verb="WATCH", resource=kind) for kind in KINDS]


def test_with_both_zone_features_at_work_each_kind_is_watched_once(plane):
    install = install_routing(plane, zones={"routing": True, "services": True})
    space = Space(plane, WITHOUT_PROOF)
    add_pods(space, (2, 2, 2))
    add_pods(space, (1, 1, 1), "web")
    add_service(space, labels=GUARDED, annotations=NAMES_CLIENTS)
    add_service(space, "split", annotations=NAMES_CLIENTS | {names.PER_ZONE: "guarded"})
    wait_for_hints(space, {"a>a": 2, "b>b": 2, "c>c": 2})
    wait_for("pinned Services", lambda: sum(map(is_pinned, children(space).values())) == 3, 90)
    assert metric(install, "podwright_leader") == 1
    # Kubernetes' own watches are in the count too, so ours are those that end with the process.
    counts = [open_watches(plane) for _ in range(3)]  # one may fall between a watch and its renewal
    with_ours = [max(each) for each in zip(*counts, strict=True)]
    install.stop()
    wait_for(f"one less than {with_ours}", lambda: open_watches(plane) == [each - 1 for each in with_ours], 30)
    assert open_watches(plane) == [each - 1 for each in with_ours]
