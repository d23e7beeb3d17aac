"""The API server's CPU for each pod, beside no webhook and beside Kubernetes' own in-process mutation.

AGAINST names a commit to measure in the same run.
"""

import itertools
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from benchmarks import fixtures
from benchmarks.measure import cpu_seconds, interleave, ratio, wait_until_idle
from tests.released.history import check_out
from webhook import names
from webhook.config import Config
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

# A round must span several of the API server's garbage collections, or a single one decides the ratio.
PODS, UPDATES_PER_POD = 1000, 3
POLICIES = ("--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1")
AGAINST = os.environ.get("AGAINST", "")
LABELS_OFF = "topology: {labels: false}"
UNBOUND = {"fieldSelector": "spec.nodeName="}
UNLABELLED = {"labelSelector": f"!{names.LABELLED}"}
_namespaces = (f"cost-{index}" for index in itertools.count())

Mutator = Callable[[ControlPlane], AbstractContextManager[object]]
Side = tuple[Mutator, Object]  # and the query that finds the pods that are not finished
Creator = Callable[[ControlPlane, str], None]


def run() -> Iterator[str]:
    sides: dict[str, Side] = {"podwright": (fixtures.installed, UNLABELLED)}
    with tempfile.TemporaryDirectory() as folder:
        if AGAINST:
            sides[AGAINST] = partial(fixtures.installed, checkout=check_out(AGAINST, Path(folder))), UNLABELLED
        yield from _run(sides)


def _run(labels_on: dict[str, Side]) -> Iterator[str]:
    labels_off = {"podwright, labels off": (partial(fixtures.installed, config=LABELS_OFF), UNBOUND)}
    policy = {"policy": (env_policy, UNBOUND)}
    with fixtures.scheduling_cluster(*POLICIES) as plane:
        yield from _compare("a bare pod", plane, _create_bare_pods, labels_on | labels_off | policy)
        yield from _compare("a ReplicaSet's pod", plane, _create_replica_set, labels_on)
        yield _other_updates(plane)
    with fixtures.scheduling_cluster(*POLICIES, fixtures.BINDING_LABELS) as plane:
        yield from _compare("a bare pod, where Bindings keep labels", plane, _create_bare_pods, labels_on | policy)


def _compare(title: str, plane: ControlPlane, create: Creator, sides: Mapping[str, Side]) -> Iterator[str]:
    sides = {**sides, "no webhook": (nullcontext, UNBOUND)}
    _measure(plane, create, *sides["no webhook"])  # warms the control plane up
    rounds = interleave({name: partial(_measure, plane, create, *side) for name, side in sides.items()})
    yield f"API server CPU to create and bind {title}:"
    for name, costs in rounds.items():
        baselines = "no webhook", "policy", AGAINST if name == "podwright" else ""
        others = [other for other in baselines if other in rounds and name not in (other, "no webhook")]
        ratios = "".join(f"; {ratio(costs, rounds[other])} {other}" for other in others)
        yield f"  {name}: {statistics.median(costs):.1f} ms{ratios}"


def _measure(plane: ControlPlane, create: Creator, mutator: Mutator, unfinished: Object) -> float:
    """Milliseconds for each pod, until none is unfinished."""
    namespace = next(_namespaces)
    plane.add_namespace(namespace, fixtures.OPTED_IN)

    def finished() -> bool:
        time.sleep(0.2)
        pages = plane.cluster.pages(path("pods", namespace), {**unfinished, "limit": 1}, metadata=True)
        return not next(pages)["items"]

    def schedule() -> None:
        create(plane, namespace)
        wait_for("the last pod", finished)

    cost = _cost(plane, mutator, schedule)
    plane.cluster.send("DELETE", path("replicasets", namespace))
    fixtures.delete_pods(plane, namespace)
    return cost


def _cost(plane: ControlPlane, mutator: Mutator, work: Callable[[], None]) -> float:
    server = plane.processes["kube-apiserver"]
    with mutator(plane):
        wait_until_idle(server, 0.1)  # it reloads its policies once a second, and then compiles the new ones
        before = cpu_seconds(server.child.pid)
        work()
        return 1000 * (cpu_seconds(server.child.pid) - before) / PODS


def _create_bare_pods(plane: ControlPlane, namespace: str) -> None:
    fixtures.create_all(plane, path("pods", namespace), map(fixtures.pod, range(PODS)))


def _create_replica_set(plane: ControlPlane, namespace: str) -> None:
    labels = {"app": "shop", "pod-template-hash": "6d7cd8d7b"}  # as a Deployment makes it
    template = {"metadata": {"labels": labels}, "spec": fixtures.pod(0)["spec"]}
    spec = {"replicas": PODS, "selector": {"matchLabels": labels}, "template": template}
    url = path("replicasets", namespace)
    plane.cluster.send("POST", url, body={"metadata": {"name": "shop"}, "spec": spec})
    wait_for("its pods", lambda: plane.cluster.get(f"{url}/shop")["status"]["replicas"] == PODS)


def _other_updates(plane: ControlPlane) -> str:
    namespace = next(_namespaces)
    plane.add_namespace(namespace, {})
    pods = [fixtures.pod(index, nodeName=fixtures.node_name(0)) for index in range(PODS)]
    fixtures.create_all(plane, path("pods", namespace), pods)

    def annotate(pod: Object) -> None:
        patch = {"metadata": {"annotations": {"example.com/seen": str(time.time())}}}
        plane.cluster.merge(path("pods", namespace, pod["metadata"]["name"]), patch, accept=metadata_only())

    def annotate_all() -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(annotate, pods * UPDATES_PER_POD))

    sides: dict[str, Mutator] = {"with": fixtures.installed, "without": nullcontext}
    annotate_all()  # warms the control plane up
    rounds = interleave({name: partial(_cost, plane, each, annotate_all) for name, each in sides.items()})
    ours, theirs = ([cost / UPDATES_PER_POD for cost in costs] for costs in rounds.values())
    times = f"{statistics.median(ours):.1f} ms against {statistics.median(theirs):.1f} ms"
    return f"API server CPU to annotate a pod that is out of scope: {ratio(ours, theirs)} no webhook; {times}"


@contextmanager
def env_policy(plane: ControlPlane) -> Iterator[None]:
    """It prepends the same variables to each container, and does none of podwright's other work."""
    variables = [
        f"Object.spec.containers.env{{name: {json.dumps(each['name'])}, "
        "valueFrom: Object.spec.containers.env.valueFrom{fieldRef: Object.spec.containers.env.valueFrom.fieldRef{"
        f"fieldPath: {json.dumps(each['valueFrom']['fieldRef']['fieldPath'])}}}}}}}"
        for each in reversed(Config().env)
    ]
    mutation = " + ".join(
        "object.spec.containers.transformList(i, container, "
        f"JSONPatch{{op: 'add', path: '/spec/containers/' + string(i) + '/env/0', value: {variable}}})"
        for variable in variables
    )
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    specs = {
        "MutatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": mutation}}],
        },
        "MutatingAdmissionPolicyBinding": {"policyName": "env"},
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": "env"}}
    text = "\n".join(json.dumps({**common, "kind": kind, "spec": spec}) for kind, spec in specs.items())

    def injects() -> bool:
        pod = plane.cluster.send("POST", path("pods", "default"), {"dryRun": "All"}, fixtures.pod(0))
        return all(each["env"][: len(variables)] == Config().env for each in pod["spec"]["containers"])

    plane.kubectl("create", "-f", "-", stdin=text)
    wait_for("the policy", injects)
    yield
    plane.kubectl("delete", "-f", "-", stdin=text)
    wait_for("the policy to go", lambda: not injects())
