import pytest

from tests.objects import PLAIN, admitted, exec_probe, first_container, make_pod, make_view
from tests.support.probe_cases import CASES
from webhook import names
from webhook.probes.admission import warnings_for
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import judge_probes

NATIVE = {"port": 50051}


def outcome(pod, view=None):
    verdicts = judge_probes(pod, view or make_view())
    probe = first_container(admitted(pod, view))["readinessProbe"]
    if verdicts and not verdicts[0].objections:
        assert "exec" not in probe
        return probe["grpc"]
    assert probe == first_container(pod)["readinessProbe"]
    return verdicts[0].reason if verdicts else None


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case["command"]))
def test_case(case):
    assert outcome(make_pod(**{key: value for key, value in case.items() if key != "want"})) == case["want"]


@pytest.mark.parametrize(
    ("script", "want"),
    [
        ("set -e\n# ask the server\nTOOL -addr=:50051;\n", NATIVE),
        ("TOOL \\\n  -addr=:50051 \\\n  -service=a", NATIVE | {"service": "a"}),
        ("TOOL -addr=:50051 -service ''", NATIVE),
        ("TOOL -addr=:50051 -service '$PORT'", NATIVE | {"service": "$PORT"}),
        ("TOOL -addr=:50051; exit $?", NATIVE),
        ("TOOL -addr=:50051 && exit 0 || exit 1", NATIVE),
        ("TOOL -addr=:50051 2>/dev/null # quiet", NATIVE),
        ('TOOL -addr="$IP:${PORT:-1}"', NATIVE),
        ("TOOL $FLAGS", "transport-security"),
        ('TOOL "$FLAGS"', "invalid-arguments"),
        ("TOOL -addr=:${FROM_IMAGE:-50051}", "unresolved-variable"),
        ("TOOL -addr=:50051 -service=$1", "unresolved-variable"),
        ("TOOL -addr=:50051 || exit 0", "shell-logic"),
        ("TOOL -addr=:50051 || exit 256", "shell-logic"),
        ("TOOL -addr=:50051 &", "shell-logic"),
        ("TOOL -addr=:50051 &>/dev/null", "shell-logic"),
        ("TOOL -addr=:50051 >/tmp/result", "shell-logic"),
        ("TOOL -addr=:50051 | cat", "shell-logic"),
        ("! TOOL -addr=:50051", "shell-logic"),
        ("TOOL -addr=$(hostname -i):50051", "shell-logic"),
        ("TOOL -addr=`hostname`:50051", "shell-logic"),
        ("TOOL -addr=':50051", "shell-logic"),
        ("A=b TOOL -addr=:50051", "shell-logic"),
        ("timeout 3 TOOL -addr=:50051", "unknown-binary"),
        ("echo TOOL", "unknown-binary"),
    ],
)
def test_scripts(script, want):
    env = [
        {"name": "PORT", "value": "50051"},
        {"name": "FLAGS", "value": "-addr=:$(PORT) -tls"},
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]
    command = ["sh", "-c", script.replace("TOOL", "grpc_health_probe")]
    assert outcome(make_pod(command=command, container={"env": env})) == want


@pytest.mark.parametrize(
    ("command", "want"),
    [
        (["bash", "-c", "grpc_health_probe -addr=:50051 &>/dev/null"], NATIVE),
        (["bash", "-euo", "pipefail", "-c", "grpc_health_probe -addr=:50051"], NATIVE),
        (["bash", "-lc", "grpc_health_probe -addr=:50051"], "shell-logic"),
        (["sh", "-c", "grpc_health_probe", "-addr=:50051"], "invalid-arguments"),
        (["grpc_health_probe -addr=:50051"], "unknown-binary"),
        (["grpc_health_probe", "-addr=dns:///localhost:50051", "--"], NATIVE),
        ([*PLAIN, "-service=$$(X)"], NATIVE | {"service": "$(X)"}),
        ([*PLAIN, "-service=$(K8S_NODE_ZONE)"], "unresolved-variable"),
        ([*PLAIN, "-service"], "invalid-arguments"),
        ([*PLAIN, "-rpc-timeout=0"], "invalid-arguments"),
        ([*PLAIN, "-rpc-timeout=-1s"], "invalid-arguments"),
        ([*PLAIN, "-tls-no-verify"], "invalid-arguments"),
        ([*PLAIN, "-v=maybe"], "invalid-arguments"),
        ([*PLAIN, "-help"], "invalid-arguments"),
        ([*PLAIN, "-alts"], "transport-security"),
        ([*PLAIN, "-user-agent=x"], "request-options"),
        (["grpc_health_probe", "-addr=localhost"], "invalid-arguments"),
        (["grpc_health_probe", "-addr=:\uff15\uff10"], "invalid-arguments"),
        (["grpc_health_probe", "-addr=127.0.0.2:50051"], "loopback-bind"),
        (["grpc_health_probe", "-addr=10.0.0.1:50051"], "other-host"),
    ],
)
def test_commands(command, want):
    assert outcome(make_pod(command=command)) == want


@pytest.mark.parametrize(
    ("container", "want"),
    [
        ({"env": [{"name": "ADDR", "value": "localhost:50051"}]}, "loopback-bind"),
        ({"args": ["[::1]:$(P)"], "env": [{"name": "P", "value": "50051"}]}, "loopback-bind"),
        ({"args": ["--host", "127.0.0.1", "--port", "50051"]}, "loopback-bind"),
        ({"env": [{"name": "BIND_ADDRESS", "value": "127.0.0.1"}]}, "loopback-bind"),
        ({"env": [{"name": "QUARKUS_GRPC_SERVER_HOST", "value": "localhost"}]}, "loopback-bind"),
        ({"env": [{"name": "JAVA_OPTS", "value": "-Xmx1g -Dgrpc.server.address=127.0.0.1"}]}, "loopback-bind"),
        ({"args": ["--metrics-bind-address=127.0.0.1"]}, NATIVE),
        ({"env": [{"name": "REDIS_HOST", "value": "localhost"}]}, NATIVE),
        ({"args": ["--metrics=127.0.0.1:500510"]}, NATIVE),
        ({"ports": [{"containerPort": 50051, "protocol": "UDP"}]}, "port-undeclared"),
    ],
)
def test_what_the_container_shows(container, want):
    assert outcome(make_pod(container=container)) == want


@pytest.mark.parametrize(
    ("mode", "namespace", "pod", "want"),
    [
        ("keep", {}, {names.PROBES: "migrate"}, "opted-out"),
        ("keep", {names.PROBES: "declared"}, {}, NATIVE),
        ("declared", {names.PROBES: "keep"}, {names.PROBES: "migrate"}, "opted-out"),
        ("declared", {names.PROBES: "Declared"}, {}, "opted-out"),
        ("declared", {}, {names.PROBES: "yes"}, "opted-out"),
        ("verified", {}, {}, "unverified"),
        ("verified", {}, {names.PROBES: "migrate"}, NATIVE),
        ("declared", {"istio-injection": "enabled"}, {}, "service-mesh"),
        ("declared", {"istio-injection": "enabled"}, {"sidecar.istio.io/inject": "false"}, NATIVE),
        ("declared", {"istio-injection": "disabled", "istio.io/rev": "a"}, {}, NATIVE),
        ("declared", {"kuma.io/sidecar-injection": "enabled"}, {"sidecar.istio.io/inject": "false"}, "service-mesh"),
    ],
)
def test_modes_and_namespaces(mode, namespace, pod, want):
    assert outcome(make_pod(annotations=pod), make_view({"probes": {"mode": mode}}, labels=namespace)) == want


def test_the_message_names_every_reason():
    [verdict] = judge_probes(make_pod(command=[*PLAIN, "-tls"], spec={"hostNetwork": True}), make_view())
    assert verdict.reason == "transport-security"
    assert "also host-network" in verdict.explanation


@pytest.mark.parametrize("reason", Reason)
def test_every_warning_fits_whole(reason):
    [verdict] = judge_probes(make_pod(container={"name": "n" * 63}, command=[*PLAIN, "-tls"]), make_view())
    verdict.objections[0] = verdict.objections[0]._replace(reason=reason)
    warnings = warnings_for({}, make_view(), [verdict], is_dry_run=True)
    assert [len(warning) <= 120 for warning in warnings] == ([] if reason == "opted-out" else [True])


def test_sidecars_and_all_three_kinds_are_rewritten():
    probes = {kind: exec_probe(periodSeconds=7) for kind in ("startupProbe", "readinessProbe", "livenessProbe")}
    sidecar = {"name": "side", "restartPolicy": "Always", **probes}
    [result] = admitted(make_pod(spec={"initContainers": [sidecar]}))["spec"]["initContainers"]
    assert [result[kind] for kind in probes] == [{"grpc": NATIVE, "periodSeconds": 7}] * 3


@pytest.mark.parametrize(
    ("flags", "given", "config", "want"),
    [
        (["-rpc-timeout=5s"], 1, {}, 6),
        (["-rpc-timeout=5s"], 5, {}, 5),
        (["-connect-timeout=2500ms", "-rpc-timeout=100ms"], 1, {}, 3),
        ([], 1, {}, 1),
        (["-rpc-timeout=2000000h"], 1, {}, 2**31 - 1),
        (["-rpc-timeout=5s"], 1, {"probes": {"raiseTimeout": False}}, 1),
    ],
)
def test_timeouts(flags, given, config, want):
    pod = make_pod(container={"readinessProbe": exec_probe(PLAIN + flags, timeoutSeconds=given)})
    assert first_container(admitted(pod, make_view(config)))["readinessProbe"]["timeoutSeconds"] == want


def test_variables_that_multiply_one_another_count_as_unknown():
    env = [{"name": "V0", "value": "x"}] + [{"name": f"V{n + 1}", "value": f"$(V{n})" * 50} for n in range(30)]
    command = ["sh", "-c", "grpc_health_probe -addr=:50051 -service=$V30"]
    assert outcome(make_pod(command=command, container={"env": env})) == "unresolved-variable"
    assert (
        outcome(make_pod(command=[*PLAIN, "-service=" + "$(V0)" * 99], container={"env": env})) == "unresolved-variable"
    )
