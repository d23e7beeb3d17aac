"""Bounding the work of a review before it begins, since all reviews share one event loop.

Most rules take time in proportion to the review's size, which is limited. Two things grow faster: each container gets
its own copy of the env, and the verdict on each probe may read the whole spec, with its variables expanded.
"""

from itertools import islice

import orjson

from webhook import names
from webhook.core.review import TooLarge
from webhook.kube.objects import PROBE_KINDS, annotations_of, containers_of
from webhook.kube.types import Pod

MOST_CONTAINERS = 1000
MOST_WORK = 10_000_000  # the weighted size of the spec, times the probes that need a verdict
# What each costs to read, in bytes of plain text. A variable grows to 256 bytes, and an escape may stand for its $.
_WEIGHTS = {b",": 16, b"{": 16, b"$": 256, b"\\u": 256}
_HEAVIEST = 1 + max(_WEIGHTS.values())


def check_cost(pod: Pod) -> None:
    """Raises TooLarge for a pod or template that the rules must not be given."""
    containers = list(islice(containers_of(pod), MOST_CONTAINERS + 1))
    if len(containers) > MOST_CONTAINERS:
        raise TooLarge(f"the pod has more than {MOST_CONTAINERS:,} containers")
    record = annotations_of(pod).get(names.PROBE_RECORD)  # it can give any probe its command back
    probes = [container[kind] for _, container in containers for kind in PROBE_KINDS if container.get(kind) is not None]
    judged = len([probe for probe in probes if record or "exec" in probe or "grpc" in probe])
    text = orjson.dumps([pod.get("spec"), record])
    allowed = MOST_WORK // max(judged, 1)
    if len(text) * _HEAVIEST <= allowed:  # true of most pods, which saves the counting
        return
    size = len(text) + sum([weight * text.count(mark) for mark, weight in _WEIGHTS.items()])
    if size > allowed:
        raise TooLarge(f"a spec of {len(text):,} bytes with {judged:,} exec or gRPC probes is too much work")
