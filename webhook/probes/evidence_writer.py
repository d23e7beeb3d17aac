"""The one way from the leader's findings to the evidence ConfigMap."""

import logging
import threading
import time
from collections.abc import Callable

from webhook.core.evidence import EvidenceStore
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Task
from webhook.probes.rules.evidence import Observation, Reachability, Subject, observe

log = logging.getLogger(__name__)

EXPIRE_EVERY = 3600
Batch = dict[Subject, Reachability]


class UnsavedEvidence:
    def __init__(self) -> None:
        self._batch: Batch = {}
        self._lock = threading.Lock()

    def get(self, subject: Subject) -> Reachability | None:
        return self._batch.get(subject)

    def add(self, subject: Subject, result: Reachability) -> None:
        with self._lock:
            self._batch[subject] = result

    def save(self, write: Callable[[Batch], None]) -> None:
        """What is found during the write, or fails to be written, stays for the next."""
        with self._lock:
            batch = dict(self._batch)
        if batch:
            write(batch)
            with self._lock:
                self._batch = {
                    subject: result for subject, result in self._batch.items() if batch.get(subject) != result
                }


class EvidenceWriter:
    def __init__(self, store: EvidenceStore) -> None:
        self._store, self._unsaved = store, UnsavedEvidence()
        self._writes = WorkQueue("evidence", 1)
        self._next_save = 0.0
        self._writes.add(Key("", "expire"), self._expire, delay=EXPIRE_EVERY)

    def tasks(self) -> list[Task]:
        return self._writes.tasks()

    def known(self, subject: Subject) -> Observation | None:
        """What will be stored about exactly this server once all is saved."""
        unsaved = self._unsaved.get(subject)
        saved = self._store.current.observations.get(subject)
        return observe(subject, unsaved, saved, time.time()) if unsaved else saved

    def is_saved(self, subject: Subject) -> bool:
        return self._unsaved.get(subject) is None

    def record(self, subject: Subject, result: Reachability) -> None:
        log.info("probe evidence", extra={"result": result, **subject._asdict()})
        self._unsaved.add(subject, result)
        self._writes.add_unless_waiting(Key("", "save"), self._save, 0)

    def _save(self) -> JobResult:
        if (pause := self._next_save - time.monotonic()) > 0:
            return Again(pause)
        self._unsaved.save(self._store.record)
        # Every replica reloads it all, so the more there is, the rarer the writes.
        self._next_save = time.monotonic() + 0.25 + len(self._store.current.observations) / 1000
        return Done()

    def _expire(self) -> JobResult:
        if self._store.current.observations:
            self._store.record({})
        return Again(EXPIRE_EVERY)
