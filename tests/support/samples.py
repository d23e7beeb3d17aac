import io
import textwrap
from unittest import mock

from tests.objects import make_view
from webhook.files.migrate.migration import Migrator, freed_images
from webhook.files.sources.reading import read_inputs

COMMAND = '[grpc_health_probe, "-addr=:50051"]'
HEAD = """\
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: app
    image: app:1
    ports: [{containerPort: 50051}]
"""


def pod_text(probes):
    """The minimal pod, with these lines at the end of its container."""
    return HEAD + textwrap.indent(textwrap.dedent(probes).lstrip("\n").replace("COMMAND", COMMAND), "    ")


BEFORE = pod_text("readinessProbe:\n  exec:\n    command: COMMAND\n")
AFTER = pod_text("readinessProbe:\n  grpc:\n    port: 50051\n")


def read(text):
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()))):
        inputs = read_inputs(["-"])
    if inputs.errors:
        raise inputs.errors[0]
    return inputs


def migrate(text, raise_timeout=False):
    inputs = read(text)
    return Migrator(inputs, lambda _: make_view(), raise_timeout).migrate(inputs.contents[0])


def migrated(text, raise_timeout=False):
    edits = migrate(text, raise_timeout).fix.edits
    return edits[0].text if edits else text


def freed(text):
    inputs = read(text)
    return freed_images(
        [Migrator(inputs, lambda _: make_view()).migrate(inputs.contents[0])], inputs, inputs.account().uses
    )
