"""The lines that name the probe tool, and what to change so that they no longer need it."""

import re
from bisect import bisect_right
from collections import defaultdict
from enum import StrEnum, auto
from pathlib import PurePath
from typing import NamedTuple

from webhook.files.sources.files import ARCHIVES, InputFile
from webhook.files.sources.resource import Location
from webhook.files.sources.set_aside import COMMENT, EXTERNAL, flag_for
from webhook.probes.rules.command import MENTION
from webhook.reports.problem import NextStep


class MentionKind(StrEnum):
    """Where a mention is, as far as its remedy or the verdict on a version check depends on that."""

    COMPOSE_HEALTHCHECK = auto()
    HEALTHCHECK = auto()
    DOCKERFILE_LINE = auto()
    PATCH = auto()
    PROBE = auto()
    PROBE_IN_VALUES = auto()
    GITOPS_VALUES = auto()
    TEMPLATE = auto()
    KEPT_BRANCH = auto()
    PACKED_CHART = auto()
    IN_UNREAD_CHART = auto()
    SCRIPT = auto()
    OTHER = auto()


_NEEDS_BINARY = "has no native gRPC check, so this needs the binary: keep it in the image, or use another client"
_NATIVE_IN_YAML = "replace exec with `{}`"
_BY_KIND = {
    MentionKind.COMPOSE_HEALTHCHECK: f"compose {_NEEDS_BINARY}",
    MentionKind.HEALTHCHECK: f"Kubernetes never runs a HEALTHCHECK, so you may delete it; Docker {_NEEDS_BINARY}",
    MentionKind.DOCKERFILE_LINE: "take the tool out of this line, or use another client there",
    MentionKind.PATCH: f"in the patch and its base together, {_NATIVE_IN_YAML}",
    MentionKind.PROBE_IN_VALUES: f"name the chart and pass this file with --values, or {_NATIVE_IN_YAML}",
    MentionKind.PROBE: _NATIVE_IN_YAML,
    MentionKind.GITOPS_VALUES: f"if the chart takes it, {_NATIVE_IN_YAML}",
    MentionKind.TEMPLATE: f"if it is a probe, {_NATIVE_IN_YAML}",
    MentionKind.KEPT_BRANCH: "delete that branch once none of your values use it",
    MentionKind.PACKED_CHART: "migrate that chart's source and pack it again, or move to a version with native probes",
    MentionKind.IN_UNREAD_CHART: "its chart was not rendered: do what the note on the chart says, then run this again",
}
_OTHER_CLIENT = "replace the tool there with another client, or keep the binary in the image"
# The handler, and its field for a service.
_YAML = "grpc: {{port: {port}{service}}}", ", service: {}"
_JSONNET = "grpc: {{ port: {port}{service} }}", ", service: '{}'"
_NATIVE_FORMS = {
    ".go": ("GRPC: &corev1.GRPCAction{{Port: {port}{service}}}", ', Service: ptr.To("{}")'),
    ".jsonnet": _JSONNET,
    ".libsonnet": _JSONNET,
    ".cue": ("grpc: {{port: {port}{service}}}", ', service: "{}"'),
    ".tf": ("grpc {{ port = {port} }}{service}", '` and, on a line of its own in that block, `service = "{}"'),
}
_PORT = re.compile(r"""-addr["'=,\s]+(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])?:(\d+)["'\s\],]""")
_SERVICE = re.compile(r"""-service(?:["'=,\s]+([\w./-]+)["'](?!\s*\+))?""")
_NOT_NATIVE = re.compile(r"""["'\s]--?(?:tls|spiffe|alts|rpc-header)\b(?!=false)|unix:""")
_END_OF_COMMAND = re.compile(r"\]\s*[,}\n]|\}\s*[,}\n]|\n\s*\n")
_LONGEST_COMMAND = 500
LONGEST_QUOTE = 160
_LINE_END = re.compile(r"\r\n|\n|\r")


def remedy_in_code(name: str, text: str, offset: int) -> str:
    """For a language that builds manifests: the native form of the command that starts at the offset."""
    if not (form := _NATIVE_FORMS.get(PurePath(name).suffix)):
        return ""
    command = _END_OF_COMMAND.split(text[offset : offset + _LONGEST_COMMAND], maxsplit=1)[0]
    return _with_native_form("if this builds a probe, replace its exec handler with `{}`", form, command)


def _with_native_form(remedy: str, form: tuple[str, str], command: str) -> str:
    if _NOT_NATIVE.search(command):
        return "a native probe has no TLS, headers or Unix socket, so first serve health checks on a plain port"
    handler, field = form
    port, service = _PORT.search(command), _SERVICE.search(command)
    service_field = field.format(service[1] or "SERVICE") if service else ""
    return remedy.format(handler.format(port=port[1] if port else "PORT", service=service_field))


class Mention(NamedTuple):
    """A use that we cannot edit."""

    file: str
    line: int
    text: str  # never shown, since it may hold a secret
    what: str  # for a person, such as "a script"
    kind: MentionKind = MentionKind.OTHER
    image: str = ""  # empty if it could be any image's
    remedy: str = ""  # empty if its kind tells
    beside_install: bool = False  # then --ignore would hide the install too

    @property
    def next_step(self) -> NextStep:
        usual = _BY_KIND.get(self.kind, _OTHER_CLIENT)
        remedy = self.remedy or (_with_native_form(usual, _YAML, self.text) if "{}" in usual else usual)
        if self.beside_install:
            comment = f"put a `# {COMMENT}` line above its instruction"
            return NextStep(f"{remedy}; or, if it never runs in your image, {comment}")
        if self.file.lower().endswith(ARCHIVES):
            return NextStep(f"{remedy}; or, if no packed chart runs in your image, pass {EXTERNAL}", EXTERNAL)
        comment = "" if self.file.lower().endswith(".json") else f"add a `{COMMENT}` comment or "
        flag = flag_for(self.file)
        return NextStep(f"{remedy}; or, if it never runs in your image, {comment}pass {flag}", flag)

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)


class MentionedLine(NamedTuple):
    location: Location
    text: str  # cut to what is around its first mention
    offsets: list[int]  # of each mention, within the file's text


def mentioned_lines(file: InputFile) -> list[MentionedLine]:
    text = file.text
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    offsets: dict[int, list[int]] = defaultdict(list)
    for match in MENTION.finditer(text):
        offsets[bisect_right(starts, match.start())].append(match.start())
    lines = []
    for line, found in offsets.items():
        start = max(starts[line - 1], min(found[0] - LONGEST_QUOTE // 2, starts[line] - LONGEST_QUOTE))
        quote = text[start : min(starts[line], start + LONGEST_QUOTE)].strip()
        lines.append(MentionedLine(Location(file.name, line), quote, found))
    return lines
