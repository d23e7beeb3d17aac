"""The parts of podwright's change to a new pod. Each can be left out when admission refuses it."""

from enum import Flag, auto


class Part(Flag):
    PROBES = auto()  # the rewrite to native probes
    TOPOLOGY = auto()  # the env, and the facts of a pod that already has a node
    STEERING = auto()  # the node affinity of a pod that requires topology


NOTHING = Part(0)
