"""The parts of podwright's change to a pod. Each can be left out when admission refuses it."""

from enum import Flag, auto

from webhook.config import Config
from webhook.kube.objects import containers_of
from webhook.kube.types import Pod


class Part(Flag):
    PROBES = auto()  # the rewrite to native probes
    TOPOLOGY = auto()  # the env, and the facts of a pod that already has a node
    STEERING = auto()  # the node affinity of a pod that requires topology
    # These two are on a Binding, or on a pod that is bound already.
    LABELS = auto()
    ANNOTATIONS = auto()


NOTHING = Part(0)
METADATA = Part.LABELS | Part.ANNOTATIONS
_WORDS = {
    Part.PROBES: "the native probes",
    Part.TOPOLOGY: "its env",
    Part.STEERING: "its node affinity",
    Part.LABELS: "its labels",
    Part.ANNOTATIONS: "its annotations",
}


def in_words(parts: Part) -> str:
    return " and ".join(_WORDS[part] for part in parts)


def dump_parts(parts: Part) -> str:
    return ",".join(str(part.name).lower() for part in parts)


def load_parts(text: str) -> Part:
    return Part(sum(part.value for part in Part if dump_parts(part) in text.split(",")))


def lacks_env(pod: Pod, config: Config) -> bool:
    ours = {entry["name"] for entry in config.env}
    return any(
        ours - {entry.get("name") for entry in container.get("env") or ()} for _, container in containers_of(pod)
    )
