"""Telling an operator's old revisions from the one that it would scale up again, as Argo Rollouts would."""

from collections.abc import Iterable

from webhook.kube.objects import Object, annotations_of, controller_of, dig

REVISION_KINDS = ("ReplicaSet", "ReplicationController")


class IdleRevisions:
    """Holds the newest revision of each owner that has no revision with replicas."""

    def __init__(self) -> None:
        self._newest: dict[str, Object] = {}  # by the owner's UID
        self._active: set[str] = set()

    def add(self, revision: Object) -> list[Object]:
        """Returns the revisions that are now known to be old."""
        owner = controller_of(revision)["uid"]
        idle = [self._newest.pop(owner)] if owner in self._newest else []
        if dig(revision, "spec", "replicas"):
            self._active.add(owner)
        else:
            idle.append(revision)
        if owner not in self._active:
            idle.sort(key=_recency)
            self._newest[owner] = idle.pop()
        return idle

    def current(self) -> Iterable[Object]:
        return self._newest.values()


def _recency(revision: Object) -> tuple[int, str]:
    """A rollback reuses an older object, and gives it the highest revision number."""
    texts = [text for key, text in annotations_of(revision).items() if key.endswith("/revision")]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 20]
    return max(numbers, default=0), revision["metadata"]["creationTimestamp"]
