"""A seeded mix of changes and faults. At rest, every pod and per-zone Service must be right, and nothing is written."""

import json
import os
import random
import time
from collections import Counter

import pytest

from scripts.render_manifests import template
from tests.objects import make_pod, make_service, make_workload, zone_of
from tests.support import Space, relabel_node, sum_samples
from tests.support.services import ADDRESSES, children, served
from tests.support.two_replicas import TwoReplicas
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import status_page
from webhook.demo.story import add_nodes
from webhook.kube.client.errors import NotFound
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import annotations_of, is_ready, labels_of
from webhook.zones.rules.scale_down import DELETION_COST

SEED, STEPS = int(os.environ.get("SEED", 1)), int(os.environ.get("STEPS", 100))
CONFIG = json.dumps({"zones": {"services": True, "removeAfterSeconds": 5}})
WORKERS, ZONES = ["worker-a", "worker-b", "worker-c"], [f"eu-west-1{letter}" for letter in "abcd"]
LONGEST_WAIT = 420  # a refused label patch is tried again after five minutes
QUIET_SECONDS = 60  # longer than the second look at a relabelled node
ADMISSION = "admissionregistration.k8s.io/v1"


class Soak:
    def __init__(self, plane):
        self.plane, self.random = plane, random.Random(SEED)
        self.pair = TwoReplicas(plane, CONFIG, template("--set-json", f"config={CONFIG}").stdout).start()
        self.spaces = [Space(plane) for _ in range(3)]
        self.in_scope, self.refusing = dict.fromkeys(self.spaces, True), False
        for space in self.spaces:
            space.create(
                make_workload(pod=make_pod(command=None, annotations={names.SCALE_DOWN: "balanced"}), replicas=3)
            )
            space.create(make_service() | {"metadata": {"name": "app", "annotations": {names.PER_ZONE: "fallback"}}})
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods", "services"]}
        policy = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "!request.userInfo.username.endsWith(':podwright')"}],
        }
        body = {"metadata": {"name": "refuse"}, "spec": policy}
        plane.cluster.send("POST", path("validatingadmissionpolicies", version=ADMISSION), body=body)

    def scale(self):
        space, replicas = self.random.choice(self.spaces), self.random.randint(0, 8)
        space.cluster.merge(space.url("deployments", "app"), {"spec": {"replicas": replicas}})

    def relabel(self):
        relabel_node(self.plane, self.random.choice(WORKERS), {names.ZONE: self.random.choice(ZONES)})

    def opt_in_or_out(self):
        space = self.random.choice(self.spaces[1:])  # one stays in scope, so that there is always something to check
        self.in_scope[space] = not self.in_scope[space]
        space.label({names.ENABLED: str(self.in_scope[space]).lower()})

    def delete_service(self):
        space, zone = self.random.choice(self.spaces), self.random.choice(ZONES)
        space.kubectl("delete", "service", f"app-{zone}", "--ignore-not-found")

    def refuse_or_allow_writes(self):
        url, self.refusing = path("validatingadmissionpolicybindings", version=ADMISSION), not self.refusing
        if self.refusing:
            binding = {"metadata": {"name": "refuse"}, "spec": {"policyName": "refuse", "validationActions": ["Deny"]}}
            self.plane.cluster.send("POST", url, body=binding)
        else:
            self.plane.cluster.send("DELETE", f"{url}/refuse")

    def kill_leader(self):
        for index, port in enumerate(self.pair.status_ports):
            if sum_samples(status_page(port, "/metrics")[1], "podwright_leader"):
                self.pair.restart(index)

    def restart_api_server(self):
        server = self.plane.processes["kube-apiserver"]
        server.kill()
        server.start()
        self.plane.wait_until_serving()

    def act_as_kubelet(self):
        for pod in self.plane.cluster.list(path("pods"), {"fieldSelector": "spec.nodeName!="}):
            try:
                if "deletionTimestamp" in pod["metadata"]:
                    self.plane.cluster.send("DELETE", pod_path(pod), {"gracePeriodSeconds": 0})
                elif not is_ready(pod):
                    self.plane.mark_running(pod, next(ADDRESSES))
            except NotFound:
                pass

    def faults(self):
        nodes = {
            each["metadata"]["name"]: labels_of(each)[names.ZONE] for each in self.plane.cluster.list(path("nodes"))
        }
        for space, in_scope in self.in_scope.items():
            pods = space.pods()
            if len(pods) != space.cluster.get(space.url("deployments", "app"))["spec"]["replicas"] or not all(
                map(is_ready, pods)
            ):
                yield f"{space.name}: its pods are not all there"
                continue
            zones = {pod["metadata"]["name"]: nodes[pod["spec"]["nodeName"]] for pod in pods}
            want = {name: set(zones) for name in children(space)}
            if in_scope:
                want = {
                    f"app-{zone}": {name for name in zones if zones[name] == zone} or set(zones)
                    for zone in nodes.values()
                }
                yield from self._faults_of_pods(pods, zones)
            if (found := served(space)) != want:
                yield f"{space.name}: serves {found}, not {want}"

    @staticmethod
    def _faults_of_pods(pods, zones):
        costs = {zone: [] for zone in zones.values()}
        for pod in pods:
            name = pod["metadata"]["name"]
            costs[zones[name]].append(-int(annotations_of(pod).get(DELETION_COST, 0)))
            if {zone_of(pod), annotations_of(pod).get(names.ZONE)} != {zones[name]}:
                yield f"{name} is not labelled {zones[name]}"
        for zone, found in costs.items():
            if sorted(found) != list(range(len(found))):
                yield f"the deletion costs in {zone} are {found}"

    def writes(self):
        return [(verb, url) for verb, url in list(self.pair.requests) if verb != "GET" and "/leases/" not in url]


@pytest.fixture
def plane():
    with ControlPlane(control_plane_binaries(), unthrottled=True) as plane:
        add_nodes(plane)
        yield plane


def test_it_comes_to_rest(plane):
    soak, taken = Soak(plane), Counter()
    weights = {
        soak.scale: 10,
        soak.relabel: 4,
        soak.opt_in_or_out: 3,
        soak.delete_service: 2,
        soak.refuse_or_allow_writes: 3,
        soak.kill_leader: 1,
        soak.restart_api_server: 1,
    }
    for step in soak.random.choices(list(weights), list(weights.values()), k=STEPS):
        step()
        taken[step.__name__] += 1
        time.sleep(soak.random.uniform(0, 2))
        soak.act_as_kubelet()
    if soak.refusing:
        soak.refuse_or_allow_writes()
    began = time.monotonic()
    while (faults := list(soak.faults())) and time.monotonic() - began < LONGEST_WAIT:
        soak.act_as_kubelet()
        time.sleep(2)
    assert not faults, "\n".join(faults)
    print(f"\nSeed {SEED}, {STEPS} steps {dict(taken)}: right {time.monotonic() - began:.0f} s after the last")
    time.sleep(15)  # a zone that has just fallen back may still be warned about
    written = len(soak.writes())
    time.sleep(QUIET_SECONDS)
    assert soak.writes()[written:] == [] and list(soak.faults()) == []
    soak.pair.close()
