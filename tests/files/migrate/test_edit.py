import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import PLAIN, first_container, make_pod
from tests.support.samples import AFTER, BEFORE, COMMAND, HEAD, freed, migrate, migrated, pod_text
from webhook.documents.dump import to_yaml
from webhook.documents.elements import parse

EDITS = {
    "flow handler": (
        "readinessProbe:\n  exec: {command: COMMAND} # c\n",
        "readinessProbe:\n  grpc: {port: 50051} # c\n",
    ),
    "flow probe": (
        "readinessProbe: { exec: {command: COMMAND}, periodSeconds: 5 }",
        "readinessProbe: { grpc: {port: 50051}, periodSeconds: 5 }",
    ),
    "wide indent, quoted keys": (
        "readinessProbe:\n    'exec':\n        'command': COMMAND\n",
        "readinessProbe:\n    'grpc':\n        'port': 50051\n",
    ),
    "comments": (
        """
        readinessProbe:
          exec:  # beside
            # above
            command:
            - grpc_health_probe # tool
            - "-service=#a"
            - -addr=:50051 # last

          # after
          periodSeconds: 5
        """,
        """
        readinessProbe:
          grpc:  # beside
            # above
          # tool
            port: 50051
            service: "#a" # last

          # after
          periodSeconds: 5
        """,
    ),
    "block scalar": (
        "livenessProbe:\n  exec:\n    command:\n    - sh\n    - -c\n    - |\n"
        "      grpc_health_probe -addr=:50051 -service=y\n\ntty: yes\n",
        'livenessProbe:\n  grpc:\n    port: 50051\n    service: "y"\n\ntty: yes\n',
    ),
    "shared probe": (
        "readinessProbe: &p\n  exec: {command: COMMAND}\nlivenessProbe:\n  <<: *p\n  periodSeconds: 1\n"
        "startupProbe: *p\n",
        "readinessProbe: &p\n  grpc: {port: 50051}\nlivenessProbe:\n  <<: *p\n  periodSeconds: 1\nstartupProbe: *p\n",
    ),
    "shared handler": (
        "readinessProbe:\n  exec: &e\n    command: COMMAND\nlivenessProbe:\n  exec: *e\n",
        "readinessProbe:\n  grpc:\n    port: 50051\nlivenessProbe:\n  grpc:\n    port: 50051\n",
    ),
    "duplicate key": (
        "readinessProbe:\n  exec: {command: [old]}\n  exec: {command: COMMAND}\n",
        "readinessProbe:\n  grpc: {port: 50051}\n  grpc: {port: 50051}\n",
    ),
}
UNSAFE = {
    "a hook uses the handler": "readinessProbe: &p\n  exec: {command: COMMAND}\nlifecycle: {preStop: *p}\n",
    "a hook uses the command": (
        "readinessProbe:\n  exec: {command: &c COMMAND}\nlifecycle: {preStop: {exec: {command: *c}}}\n"
    ),
    "an override is kept": (
        "readinessProbe: &p\n  exec: {command: COMMAND}\nlivenessProbe:\n  <<: *p\n  exec: {command: [cat]}\n"
    ),
    "an override hides exec": (
        "readinessProbe: &p\n  exec: {command: [cat]}\nlivenessProbe:\n  <<: *p\n  exec: {command: COMMAND}\n"
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", EDITS)
def test_only_the_handler_changes(name, newline):
    before, after = (pod_text(text).replace("\n", newline) for text in EDITS[name])
    assert migrated(before) == after
    assert not migrate(after).fix.edits


@pytest.mark.parametrize("name", UNSAFE)
def test_shared_text_stays_unless_right_for_every_use(name):
    migration = migrate(pod_text(UNSAFE[name]))
    assert not migration.fix.edits
    assert any("anchor" in decision.obstacle.cause for decision in migration.decisions if decision.obstacle)
    assert freed(pod_text(UNSAFE[name])) == []


def test_one_unsafe_anchor_does_not_hold_back_the_rest():
    shared = pod_text("readinessProbe: &p\n  exec: {command: COMMAND}\nlivenessProbe:\n  exec: {command: COMMAND}\n")
    other = "  - {name: b, image: b, args: ['127.0.0.1:50051'], readinessProbe: *p}\n"
    assert (
        migrated(shared + other)
        == shared.removesuffix(f"exec: {{command: {COMMAND}}}\n") + "grpc: {port: 50051}\n" + other
    )


def test_an_anchor_under_a_scratch_key():
    text = "x-probe: &p\n  HANDLER\n" + pod_text("readinessProbe: *p\n")
    assert migrated(text.replace("HANDLER", f"exec: {{command: {COMMAND}}}")) == text.replace(
        "HANDLER", "grpc: {port: 50051}"
    )


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_stays_json(indent):
    pod = make_pod(annotations={"emoji": "\U0001f600 /"})
    before = json.dumps({"kind": "List", "items": [pod]}, indent=indent)
    first_container(pod)["readinessProbe"] = {"grpc": {"port": 50051}}
    after = json.dumps({"kind": "List", "items": [pod]}, indent=indent)
    assert migrated(f"{before}\n{before}") == f"{after}\n{after}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n  exec: SLOW\n  timeoutSeconds: 1 # c", "\n  grpc: {port: 50051}\n  timeoutSeconds: 6 # c"),
        ("\n  exec: SLOW", "\n  grpc: {port: 50051}\n  timeoutSeconds: 6"),
        (" {exec: SLOW}", " {grpc: {port: 50051}, timeoutSeconds: 6}"),
    ],
)
def test_the_timeout_is_raised_only_on_request(before, after):
    text = pod_text(
        "readinessProbe:" + before.replace("SLOW", '{command: [grpc_health_probe, "-addr=:50051", -rpc-timeout=5s]}')
    )
    assert migrated(text, raise_timeout=True) == pod_text("readinessProbe:" + after)
    assert "6" not in migrated(text)


def test_several_documents_and_a_custom_resource():
    body = "".join(f"    {line}" for line in HEAD.splitlines(keepends=True)[3:])
    rollout = (
        f"apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nspec:\n  template:\n"
        f"{body}        readinessProbe: {{HANDLER}}\n"
    )
    stream = "---\n# né \U0001f600\n---\n{}---\n...\n---\n{}"
    before = stream.format(BEFORE, rollout.replace("HANDLER", f"exec: {{command: {COMMAND}}}"))
    assert migrated(before) == stream.format(AFTER, rollout.replace("HANDLER", "grpc: {port: 50051}"))


def test_an_image_is_freed_only_when_nothing_needs_the_binary():
    assert freed(BEFORE + "    lifecycle: {preStop: {exec: {command: [sh, -c, sleep 5]}}}") == ["app:1"]
    assert freed(BEFORE + "    livenessProbe: {exec: {command: [/scripts/live.sh]}}") == []
    assert freed(BEFORE + f"    lifecycle: {{preStop: {{exec: {{command: {COMMAND}}}}}}}\n") == []
    assert freed(BEFORE + "---\n" + BEFORE.replace('51"]', '51", -tls]').replace("app:1", "app:2")) == []


services = st.text(st.characters(exclude_characters="$\0", exclude_categories=["Cs"]), min_size=1, max_size=8)
tricky = st.sampled_from(["y", "1e3", "0o7", "null", "a: b", "12:30", "<<", "\U0001f600\n"])


@given(services | tricky, st.sampled_from([True, False, None]), st.integers(2, 6), st.integers(20, 120))
def test_any_style_and_service_name_means_the_same(service, flow, indent, width):
    pod = make_pod(command=[*PLAIN, f"-service={service}"])
    text = migrated(yaml.safe_dump(pod, default_flow_style=flow, indent=indent, width=width))
    first_container(pod)["readinessProbe"] = {"grpc": {"port": 50051, "service": service}}
    assert parse("", text)[0].data == pod == parse("", to_yaml([pod]))[0].data
