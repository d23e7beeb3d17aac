"""What running pods have shown about their servers, and its stored form."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import orjson

from webhook.config import Config
from webhook.kube.objects import Object, dig
from webhook.kube.types import Container, Pod
from webhook.probes.rules.listener import declaring_containers

VERSION = 1
LIFETIME = 30 * 24 * 3600
REFRESH_AFTER = 24 * 3600
SIZE_LIMIT = 900_000  # a ConfigMap holds 1 MiB


class Reachability(StrEnum):
    PROVED = "proved"
    UNREACHABLE = "unreachable"
    STALLED = "stalled"  # a native probe used up its budget without passing


class Subject(NamedTuple):
    """A server, as far as a pod spec identifies it."""

    namespace: str
    image: str
    port: int
    settings: str  # a digest of command, args, env and mounted config, which may hold secrets

    @property
    def family(self) -> tuple[str, str, int]:
        """What stays the same across the image's tags."""
        name = self.image.partition("@")[0]
        repository, colon, tag = name.rpartition(":")
        return self.namespace, repository if colon and "/" not in tag else name, self.port


@dataclass(frozen=True, slots=True)
class Observation:
    subject: Subject
    result: Reachability
    found: int  # when this result first showed
    seen: int  # when it last did
    once_proved: bool = False  # of a stall: it took the place of proof, so the server may only be slow

    def row(self) -> list[str | int]:
        if self.result == Reachability.STALLED:
            return [*self.subject, self.found, self.seen, self.once_proved]
        return [*self.subject, self.result, self.found, self.seen]


def observe(subject: Subject, result: Reachability, known: Observation | None, now: float) -> Observation:
    """What holds after a new result. A stall overrides proof, but says less than `unreachable`."""
    if known and known.result == result:
        return replace(known, seen=int(now))
    if known and result == Reachability.STALLED:
        if known.result == Reachability.UNREACHABLE:
            return known
        return Observation(subject, result, int(now), int(now), once_proved=True)
    return Observation(subject, result, int(now), int(now))


def subject_of(namespace: str, pod: Pod, container: Container, port: int, config: Config) -> Subject:
    """The server is the container that declares the port, or else the one that is probed."""
    server = next(iter(declaring_containers(pod, port)), container)
    mounted = {mount.get("name") for mount in server.get("volumeMounts") or ()}
    volumes = [volume for volume in pod["spec"].get("volumes") or () if volume.get("name") in mounted]
    # One image often serves several workloads, each with a config file of its own.
    files = sorted(
        filter(None, (dig(each, "configMap", "name") or dig(each, "secret", "secretName") for each in volumes))
    )
    ours = {(entry["name"], dig(entry, "valueFrom", "fieldRef", "fieldPath")) for entry in config.env}
    env = [
        [entry.get("name"), entry.get("value") or "", _without_defaults(entry.get("valueFrom") or {})]
        for entry in server.get("env") or ()
        if (entry.get("name"), dig(entry, "valueFrom", "fieldRef", "fieldPath")) not in ours
    ]
    settings = [server.get("command") or [], server.get("args") or [], env, server.get("envFrom") or [], files]
    digest = hashlib.sha256(orjson.dumps(settings, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]
    return Subject(namespace, server.get("image") or "", port, digest)


def _without_defaults(source: Object) -> Object:
    """A file and the pod made from it must agree, although the API server fills these fields in."""
    return {
        kind: {key: value for key, value in (fields or {}).items() if key not in ("apiVersion", "divisor")}
        for kind, fields in source.items()
    }


class Evidence:
    """An immutable view of the observations that have not expired."""

    def __init__(self, observations: Iterable[Observation] = (), now: float = 0) -> None:
        self.observations = {seen.subject: seen for seen in observations if now - seen.seen < LIFETIME}
        self.namespaces = {subject.namespace for subject in self.observations}
        self._families: dict[tuple[str, str, int], list[Observation]] = defaultdict(list)
        for seen in sorted(self.observations.values(), key=lambda seen: -seen.found):
            self._families[seen.subject.family].append(seen)

    def about(self, subject: Subject) -> Observation | None:
        """Proof needs an exact match."""
        return self.observations.get(subject) or self.carried_over(subject)

    def carried_over(self, subject: Subject) -> Observation | None:
        """A failure holds for the image's other tags too, until the same settings are proved under a new one."""
        family = [seen for seen in self._families.get(subject.family, ()) if seen.subject != subject]
        deciding = [seen for seen in family if seen.subject.settings == subject.settings][:1] or family
        failures = (Reachability.UNREACHABLE, Reachability.STALLED)
        return next((seen for failure in failures for seen in deciding if seen.result == failure), None)

    def adding(self, results: dict[Subject, Reachability], now: float) -> "Evidence":
        merged = dict(self.observations)
        for subject, result in results.items():
            merged[subject] = observe(subject, result, merged.get(subject), now)
        return Evidence(_within_limit(Evidence(merged.values(), now).observations.values()), now)

    def dump(self) -> str:
        """Stalls have a key of their own, since older replicas take any other result in `observations` for damage."""
        rows: dict[str, list[list[str | int]]] = {"observations": []}
        for _, seen in sorted(self.observations.items()):
            rows.setdefault("stalls" if seen.result == Reachability.STALLED else "observations", []).append(seen.row())
        return orjson.dumps({"version": VERSION, **rows}).decode()


NO_EVIDENCE = Evidence()


def _within_limit(observations: Iterable[Observation]) -> list[Observation]:
    """All proof goes before anything that protects a workload: the oldest, of the namespace that takes most room."""
    proof: dict[str, list[Observation]] = defaultdict(list)
    failures: dict[str, list[Observation]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)
    for seen in sorted(observations, key=lambda seen: -seen.seen):
        (proof if seen.result == Reachability.PROVED else failures)[seen.subject.namespace].append(seen)
        sizes[seen.subject.namespace] += len(orjson.dumps(seen.row())) + 1
    while sum(sizes.values()) > SIZE_LIMIT:
        queues = proof or failures
        largest = max(queues, key=sizes.__getitem__)
        sizes[largest] -= len(orjson.dumps(queues[largest].pop().row())) + 1
        if not queues[largest]:
            del queues[largest]
    return [seen for queue in (*proof.values(), *failures.values()) for seen in queue]


class NewerEvidence(ValueError):
    """Written by a later release, so it must not be overwritten."""


def load_evidence(text: str, now: float) -> tuple[Evidence, str]:
    """All that can be read, and what was damaged, if anything."""
    try:
        stored = orjson.loads(text)
    except ValueError as error:
        return NO_EVIDENCE, f"it is not JSON: {error}"
    match stored:
        case {"version": int(version)} if version > VERSION:
            raise NewerEvidence(f"it has version {version}, and this release reads version {VERSION}")
        case {"version": 1, "observations": list(rows)}:
            stalls = stored.get("stalls", [])
            read = [*map(_observation, rows), *map(_stall, stalls if isinstance(stalls, list) else [stalls])]
            observations = [seen for seen in read if seen]
            lost = len(read) - len(observations)
            return Evidence(observations, now), f"{lost} of {len(read)} observations are malformed" if lost else ""
    return NO_EVIDENCE, "it lacks a version or its observations"


def _observation(row: object) -> Observation | None:
    match row:
        case [
            str(space),
            str(image),
            int(port),
            str(digest),
            "proved" | "unreachable" as result,
            int(found),
            int(seen),
        ]:
            return Observation(Subject(space, image, port, digest), Reachability(result), found, seen)
    return None


def _stall(row: object) -> Observation | None:
    match row:
        case [str(space), str(image), int(port), str(digest), int(found), int(seen), bool(once_proved)]:
            return Observation(Subject(space, image, port, digest), Reachability.STALLED, found, seen, once_proved)
    return None
