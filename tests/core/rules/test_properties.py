import copy

import jsonpatch
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import admitted, make_view, owned_by
from tests.support.probe_cases import CASES
from tests.support.topology import BINDING, STORED_V1
from webhook import names
from webhook.config import Config
from webhook.core.rules.pod import admit_pod
from webhook.kube.objects import (
    ANNOTATION_LIMIT,
    PROBE_KINDS,
    annotations_fit,
    annotations_of,
    containers_of,
    labels_of,
)
from webhook.probes.rules.command import read_command
from webhook.topology.rules.binding import plan_binding

OURS = names.RESERVED | Config().facts.keys()
words = st.text("ab~/é", max_size=3)


def record(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def maybe(strategy):
    return st.none() | strategy


commands = st.sampled_from([case["command"] for case in CASES])
probes = record({"exec": record({"command": commands})}, timeoutSeconds=st.integers(1, 9), future=words)
variables = record({"name": st.sampled_from(["PORT", "K8S_NODE_ZONE"]), "value": st.just("50051")})
containers = record(
    {"ports": st.just([{"containerPort": 50051}])},
    env=maybe(st.lists(variables, max_size=2)),
    restartPolicy=st.just("Always"),
    future=words,
    **dict.fromkeys(PROBE_KINDS, maybe(probes)),
)
string_maps = st.dictionaries(words | st.sampled_from([names.ZONE, names.LABELLED]), words, max_size=3)
padding = st.integers(0, 900).map(lambda room: {"pad": "x" * (ANNOTATION_LIMIT - 3 - room)})
settings = st.sampled_from([{names.TOPOLOGY_RECORD: STORED_V1}, {names.TOPOLOGY: "skip"}, {names.PROBES: "migrate"}])
metadata = record(
    labels=maybe(string_maps),
    annotations=maybe(string_maps | padding | settings),
    ownerReferences=st.just(owned_by("a")),
)
facts = st.dictionaries(st.sampled_from(list(Config().facts)), st.sampled_from(["a", "b", ""]))


@st.composite
def pods(draw):
    spec = record(
        {"containers": st.lists(containers, min_size=1, max_size=2)},
        initContainers=maybe(st.lists(containers, max_size=1)),
        nodeName=st.just("n1"),
    )
    pod = copy.deepcopy(draw(record({"metadata": metadata, "spec": spec}, future=words)))
    for index, (_, container) in enumerate(containers_of(pod)):
        container["name"] = f"c{index}"
    return pod


def without_ours(pod):
    pod = copy.deepcopy(pod)
    for field in "labels", "annotations":
        pod["metadata"][field] = {k: v for k, v in (pod["metadata"].get(field) or {}).items() if k not in OURS}
    for _, container in containers_of(pod):
        container["env"] = [entry for entry in container.get("env") or () if entry not in Config().env]
        for probe in filter(None, map(container.get, PROBE_KINDS)):
            assert ("exec" in probe) != ("grpc" in probe)
            for field in "exec", "grpc", "timeoutSeconds":
                probe.pop(field, None)
    return pod


@given(pods(), maybe(facts))
def test_the_patch_applies_once_and_changes_nothing_else(pod, facts):
    facts = facts if pod["spec"].get("nodeName") else None
    result = admitted(pod, facts=facts)
    assert admit_pod(result, make_view(), facts).patch.operations == []
    assert without_ours(result) == without_ours(pod)
    assert annotations_fit(annotations_of(result), {})
    if names.TOPOLOGY_RECORD not in annotations_of(pod) or pod["metadata"].get("ownerReferences"):
        assert labels_of(pod).items() <= labels_of(result).items()


@given(pods(), facts)
def test_a_binding_only_adds_and_stays_within_the_limit(pod, facts):
    plan = plan_binding(BINDING, pod, facts, Config())
    assert None not in [*plan.labels.values(), *plan.annotations.values()]
    assert annotations_fit(annotations_of(pod), plan.annotations)
    if names.TOPOLOGY_RECORD not in annotations_of(pod):
        assert not plan.labels.keys() & labels_of(pod).keys()


@st.composite
def malformed_pods(draw):
    """A pod with one value replaced, and the path to that value."""
    pod = holder = draw(pods())
    path = []
    while True:
        path.append(key := draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))))
        if not (holder[key] and isinstance(holder[key], dict | list) and draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = copy.deepcopy(draw(st.sampled_from([None, 0, 5, "", "x", [], [None], {}, {"a": 1}, True])))
    return pod, path


def test_a_malformed_pod_gives_an_error_or_a_patch_that_applies():
    patched = []

    @given(malformed_pods())
    def check(malformed):
        pod, path = malformed
        before = copy.deepcopy(pod)
        try:
            patch = admit_pod(pod, make_view(), {names.ZONE: "a"}).patch
        except Exception:  # the handler turns these into "allowed, no patch"
            assert "future" not in path, "a field that podwright does not know may hold anything"
            return
        assert jsonpatch.apply_patch(before, patch.operations) == patch.result
        if patch.operations:
            patched.append(path)

    check()
    assert len(patched) >= 50, "too few pods got a patch for this to show anything"


pieces = st.sampled_from([*" \n\\'\"$(){}#;|&>=-:`", "-addr=:50051", "-service", "A", "exit 1", "grpc_health_probe"])


@given(st.lists(pieces, max_size=12).map("".join))
def test_any_script_that_mentions_the_tool_gets_a_verdict(rest):
    assert read_command(["sh", "-c", f"grpc_health_probe {rest}"], {}) is not None
