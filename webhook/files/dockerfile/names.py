"""How the tool shows in a file name, an address, a variable or a comment."""

import posixpath
import re

from webhook.probes.rules.command import MENTION

# Narrower than a mention, which a project called grpc-health-probe-sample is too.
_FILE = re.compile(
    rf"{MENTION.pattern}(?:[-_.](?:linux|darwin|windows|amd64|arm|v?\d|\$|exe|git|sha|sum|tar|tgz|zip).*|[@:*$].*)?",
    re.IGNORECASE,
)
_REMOTE = re.compile(r"\w+://|git@|[\w-]+(?:\.[\w-]+)+(?::\d+)?/")
UPSTREAM = re.compile(r"grpc-ecosystem/grpc-health-probe(?![\w-])", re.IGNORECASE)
TOPIC = re.compile(r"health[-_ ]?probe|grpc[-_ ](?:health|probe)", re.IGNORECASE)
OWN_VARIABLE = re.compile(rf"{TOPIC.pattern}|^PROBE_(?:VERSION|SHA|CHECKSUM)", re.IGNORECASE)


def is_tool_file(path: str) -> bool:
    return bool(_FILE.fullmatch(posixpath.basename(path)))


def standard_name(program: str) -> str:
    """`/usr/bin/install` is the usual command, but `./install` is someone's script, so it keeps its path."""
    folder, name = posixpath.split(program)
    return name if folder.endswith("bin") or folder == "/busybox" else program


def is_remote(word: str) -> bool:
    return bool(_REMOTE.match(word))


def is_tool_address(word: str) -> bool:
    """A URL, a Go module or an image."""
    return is_remote(word) and bool(UPSTREAM.search(word) or is_tool_file(word))
