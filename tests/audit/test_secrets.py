"""No report or message shows a value that may be a secret."""

import json

import pytest

from tests.objects import make_pod
from tests.support import podwright
from webhook.audit.formats import FORMATS
from webhook.probes.rules.command import read_command

TOOL, ADDRESS = "grpc_health_probe", "-addr=:50051"
COMMANDS = [
    ([TOOL, ADDRESS, "-service=a", "-rpc-header=key: SECRET"], f"{TOOL} {ADDRESS} -service=a -rpc-header"),
    ([TOOL, "-rpc-header", "key: SECRET", "-addr", ":50051"], f"{TOOL} -rpc-header {ADDRESS}"),
    ([TOOL, ADDRESS, "-rpc-header=key:", "SECRET"], f"{TOOL} {ADDRESS} -rpc-header"),
    ([TOOL, ADDRESS, "-rpc-header key: SECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, ADDRESS, "-rpc-header=key: $(TOKEN)", "-user-agent=SECRET"], f"{TOOL} {ADDRESS} -rpc-header -user-agent"),
    ([TOOL, ADDRESS, "-service=a -rpc-header=a:SECRET"], f"{TOOL} {ADDRESS} -service=a ..."),
    ([TOOL, ADDRESS, "-token=SECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, ADDRESS, "-pSECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, ADDRESS, "--", "SECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, ADDRESS, "-tls=SECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, ADDRESS, "-rpc-timeout=SECRET"], f"{TOOL} {ADDRESS}"),
    ([TOOL, "-addr=bot:SECRET@db:1"], f"{TOOL} -addr"),
    ([TOOL, "-addr=SECRET@db:1"], f"{TOOL} -addr"),
    ([f"{TOOL} {ADDRESS} -rpc-header=a/SECRET"], f"{TOOL} (and more, in one word) ..."),
    ([f"KEY=SECRET {TOOL}"], "(a program) ..."),
    (["env", "KEY=SECRET", TOOL, ADDRESS], "env ..."),
    (["sh", "-c", f"KEY=SECRET psql && {TOOL} {ADDRESS}"], "sh ..."),
    (["sh", "-c", f'{TOOL} {ADDRESS} -rpc-header "key: $TOKEN"'], f"{TOOL} {ADDRESS} -rpc-header"),
    ([TOOL, "SECRET" * 2000], f"{TOOL} ..."),
]
CONTAINER = {"env": [{"name": "TOKEN", "value": "SECRET"}]}
DOWNLOAD = f"curl -u bot:SECRET https://bot:SECRET@mirror.example/{TOOL}?key=SECRET"
FILES = {
    "fetch.sh": f"{DOWNLOAD} -o probe\n",
    "Dockerfile": f"FROM a\nRUN {DOWNLOAD} | sh\nHEALTHCHECK CMD {TOOL} {ADDRESS} -rpc-header 'key: SECRET'\n",
    "compose.yaml": f"services: {{a: {{healthcheck: {{test: '{TOOL} -rpc-header=key:SECRET'}}}}}}\n",
    "broken.yaml": f"apiVersion: v1\nkind: Secret\n# for {TOOL}\npassword: *SECRET\n",
    "hook.json": json.dumps(make_pod(command=None, container={"args": [DOWNLOAD]})),
}


@pytest.mark.parametrize(("command", "outline"), COMMANDS)
def test_only_the_program_the_address_the_service_and_the_flags_names_show(command, outline):
    call = read_command(command, CONTAINER)
    assert call.outline == outline and "SECRET" not in str(call.objections)


@pytest.mark.parametrize(
    "arguments",
    [
        *(["audit", "-o", each, "-f"] for each in FORMATS),
        ["migrate", "--write"],
        ["remove-binary"],
        ["remove-binary", "-ojson"],
    ],
)
def test_no_command_shows_one(tmp_path, arguments):
    pods = [make_pod(f"p{at}", command=command, container=CONTAINER) for at, (command, _) in enumerate(COMMANDS)]
    for name, text in (FILES | {"pods.yaml": "\n---\n".join(map(json.dumps, pods))}).items():
        (tmp_path / name).write_text(text)
    result = podwright(*arguments, tmp_path)
    said = result.stdout + result.stderr
    assert "fetch.sh" in said and "SECRET" not in said
