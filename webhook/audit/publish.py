"""Keeping our reports in the cluster equal to the latest audit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import orjson

from webhook.audit.formats.policy_report import OPEN_REPORTS, OURS, POLICY_REPORT, ReportApi, timestamp
from webhook.audit.report import Report
from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.errors import ApiError, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

NO_CRD = "the cluster has neither the wgpolicyk8s.io nor the openreports.io report CRDs, so nothing is published"

Parts = dict[str, Object]  # one namespace's reports, by name


@dataclass
class Publication:
    actions: Counter[str] = field(default_factory=Counter)
    refusals: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        done = ", ".join(f"{count} {action}" for action, count in sorted(self.actions.items()))
        return [f"Reports: {done or 'none'}.", *(f"error: {refusal}" for refusal in self.refusals)]


def served_kinds(cluster: Cluster) -> list[tuple[ReportApi, str]]:
    found = []
    for api in POLICY_REPORT, OPEN_REPORTS:
        served = {each["kind"] for each in (cluster.find(f"/apis/{api.version}") or {}).get("resources", ())}
        found += [(api, kind) for kind in (api.kind, api.kind_for(None)) if kind in served]
    return found


def publish(cluster: Cluster, report: Report, kinds: list[tuple[ReportApi, str]], namespace: str | None) -> Publication:
    """With a namespace, no report outside it is written or deleted. One refusal does not stop the rest."""
    publication, now = Publication(), timestamp(datetime.now(UTC))

    def attempt(action: str, method: str, url: str, body: Any) -> None:
        try:
            cluster.send(method, url, None if method == "DELETE" else {"fieldValidation": "Strict"}, body)
            publication.actions[action] += 1
        except NotFound:
            pass
        except ApiError as error:
            if "being terminated" not in str(error):  # its namespace is going away
                publication.refusals.append(str(error))

    for api, kind in kinds:
        if namespace and kind != api.kind:
            continue
        resource = f"{kind.lower()}s"
        wanted = (obj for obj in api.objects(report) if obj["kind"] == kind)
        selector: Query = {"labelSelector": ",".join(map("=".join, OURS.items())), "limit": 20}
        listed = cluster.list(path(resource, namespace, version=api.version), selector)
        for scope, stored_parts, wanted_parts in _by_namespace(listed, wanted):
            known = _timestamps(stored_parts.values())  # of all parts, since a result can move to another
            for name, stored in stored_parts.items():
                url = path(resource, scope, name, version=api.version)
                if (latest := wanted_parts.pop(name, None)) is None:
                    attempt("deleted", "DELETE", url, {"preconditions": {"uid": stored["metadata"]["uid"]}})
                elif _content(latest) == _content(stored):
                    publication.actions["unchanged"] += 1
                else:
                    attempt("updated", "PUT", url, stored | _dated_content(latest, known, now))
            for obj in wanted_parts.values():
                url = path(resource, scope, version=api.version)
                attempt("created", "POST", url, obj | _dated_content(obj, known, now))
    return publication


def _by_namespace(stored: Iterable[Object], wanted: Iterable[Object]) -> Iterator[tuple[str | None, Parts, Parts]]:
    """A list comes namespace by namespace, so only one's stored reports are held at a time."""
    remaining: dict[str | None, Parts] = defaultdict(dict)
    for obj in wanted:
        remaining[obj["metadata"].get("namespace")][obj["metadata"]["name"]] = obj
    for namespace, parts in groupby(stored, lambda obj: obj["metadata"].get("namespace")):
        yield namespace, {obj["metadata"]["name"]: obj for obj in parts}, remaining.pop(namespace, {})
    for namespace, new_parts in remaining.items():
        yield namespace, {}, new_parts


def _content(obj: Object) -> Object:
    """A missing timestamp is no change either: an older leader would only take it out again."""
    return {"summary": obj.get("summary"), "results": list(map(_undated, obj.get("results") or ()))}


def _dated_content(obj: Object, known: dict[bytes, Object], now: Object) -> Object:
    results = [result | {"timestamp": known.get(_undated(result), now)} for result in obj["results"]]
    return {"summary": obj["summary"], "results": results}


def _timestamps(parts: Iterable[Object]) -> dict[bytes, Object]:
    results = (result for obj in parts for result in obj.get("results") or ())
    return {_undated(result): result["timestamp"] for result in results if "timestamp" in result}


def _undated(result: Object) -> bytes:
    return orjson.dumps({key: result[key] for key in result.keys() - {"timestamp"}}, option=orjson.OPT_SORT_KEYS)
