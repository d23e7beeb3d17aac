"""Telling the mentions in parsed YAML apart: in a probe that is judged, in a comment, or in some other use."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from webhook.documents.elements import Document, Element, key_text
from webhook.files.sources.edit import SCRATCH_PREFIXES
from webhook.files.sources.harmless import CONTAINER_LIST, NAME_KEYS, names_a_place
from webhook.files.sources.interface import Contents
from webhook.files.sources.mentions import Mention, MentionKind, mentioned_lines
from webhook.files.sources.resource import Resource
from webhook.kube.images import repository_of
from webhook.kube.objects import PROBE_KINDS, FieldPath, containers_of, dig, long_running_containers
from webhook.probes.rules.command import MENTION, read_command

_CONTAINER_FIELDS: dict[str, str] = {
    "command": "a container's command",
    "args": "a container's command",
    "lifecycle": "a lifecycle hook",
    "env": "a container's env",
    **dict.fromkeys(PROBE_KINDS, "a probe that is not judged"),
}
_GITOPS_KINDS = {
    "HelmRelease": "Helm values in a HelmRelease",
    "Application": "values in an Argo CD Application",
    "ApplicationSet": "values in an Argo CD ApplicationSet",
}


class _Use(NamedTuple):
    what: str
    kind: MentionKind = MentionKind.OTHER
    image: str = ""


_JUDGED = _Use("a probe")
_NAME = _Use("a name")


def account_for_mentions(contents: Contents, documents: list[Document]) -> None:
    text = contents.file.text
    resources: dict[int, list[Resource]] = defaultdict(list)
    for resource in contents.resources:
        resources[resource.origin.document.start].append(resource)
    uses: dict[int, list[_Use]] = defaultdict(list)
    for document in documents:
        if MENTION.search(text, document.start, document.end):
            for offset, use in _uses_in(text, document, resources[document.start]):
                uses[offset].append(use)
    for location, quote, offsets in mentioned_lines(contents.file):
        found = [use for offset in offsets for use in uses[offset]]
        if others := [use for use in found if use not in (_JUDGED, _NAME)]:
            image = others[0].image if len({use.image for use in others}) == 1 else ""
            contents.uses[location] = Mention(*location, quote, others[0].what, others[0].kind, image)
        elif _JUDGED in found:
            contents.explained.add(location)
        elif found or all(_is_in_a_comment(text, offset) for offset in offsets):
            contents.comments.add(location)


def _is_in_a_comment(text: str, offset: int) -> bool:
    """Outside every scalar, that leaves only an anchor's name and ytt's code to rule out."""
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return "#" in before and "#@" not in before


def _uses_in(text: str, document: Document, resources: list[Resource]) -> Iterator[tuple[int, _Use]]:
    known = dict(part for resource in resources for part in _known_parts(resource))
    paths: dict[Element, list[FieldPath]] = defaultdict(list)  # through aliases, a scalar is at several
    for path, scalar in _mentioning_scalars(document.root, ()):
        paths[scalar].append(path)
    for scalar, found in paths.items():
        for path in [each for each in found if not _is_scratch(each)] or found:
            inmost = next((known[path[:end]] for end in range(len(path), 0, -1) if path[:end] in known), None)
            use = inmost or _describe(document, path)._replace(image=_compose_image(document, path))
            if not inmost and _is_a_name(path, scalar):
                use = _NAME
            yield from ((match.start(), use) for match in MENTION.finditer(text, scalar.start, scalar.end))


def _is_a_name(path: FieldPath, scalar: Element) -> bool:
    """Of a container, an object or a place, or a label."""
    *_, above, parent, key = "", "", "", *path
    if "\n" in str(scalar.value):
        return False
    if key == "name" and (parent == "metadata" or (isinstance(parent, int) and CONTAINER_LIST.fullmatch(str(above)))):
        return True
    if names_a_place(str(key), str(scalar.value)):
        return True
    return key in NAME_KEYS or (above, parent) in (
        ("metadata", "labels"),
        ("selector", "matchLabels"),
        ("spec", "selector"),
    )


def _is_scratch(path: FieldPath) -> bool:
    return bool(path) and str(path[0]).startswith(SCRATCH_PREFIXES)


def _mentioning_scalars(element: Element, path: FieldPath) -> Iterator[tuple[FieldPath, Element]]:
    element = element.resolved
    if isinstance(element.value, str) and MENTION.search(element.value):
        yield path, element
    for index, item in enumerate(element.items):
        yield from _mentioning_scalars(item, (*path, index))
    for key, value in element.entries:
        if key.merges:
            for merged in value.resolved.items or [value]:
                yield from _mentioning_scalars(merged, path)
        else:
            yield from _mentioning_scalars(key, (*path, key_text(key.value)))
            yield from _mentioning_scalars(value, (*path, key_text(key.value)))


def _known_parts(resource: Resource) -> Iterator[tuple[FieldPath, _Use]]:
    for at, template in resource.templates:
        for path, container in containers_of(template):
            image = container.get("image") or ""
            for field, what in _CONTAINER_FIELDS.items():
                mention_kind = MentionKind.PROBE if field in PROBE_KINDS else MentionKind.OTHER
                use = _Use(what, mention_kind, image if repository_of(image) else "")
                yield (*resource.origin.path, *resource.path_of(at, path), field), use
        for path, container in long_running_containers(template):
            for kind in PROBE_KINDS:
                if read_command(dig(container, kind, "exec", "command") or [], container):
                    yield (*resource.origin.path, *resource.path_of(at, path), kind, "exec"), _JUDGED


def _compose_image(document: Document, path: FieldPath) -> str:
    """That a service's healthcheck or command runs in. One that is only built goes by the service's name."""
    if path[:1] != ("services",) or path[2:3] not in (("healthcheck",), ("command",), ("entrypoint",)):
        return ""
    service = dig(document.data, *path[:2])
    image = str(dig(service, "image") or (path[1] if dig(service, "build") else ""))
    return image if repository_of(image) else ""


def _describe(document: Document, path: FieldPath) -> _Use:
    kind = dig(document.data, "kind")
    if "healthcheck" in path and not kind:
        return _Use("a compose healthcheck", MentionKind.COMPOSE_HEALTHCHECK)
    if any(str(step).startswith("patch") for step in path) or dig(document.data, 0, "op"):
        return _Use("a patch", MentionKind.PATCH)
    if kind and isinstance(kind, str):
        what = _GITOPS_KINDS.get(kind)
        return _Use(what, MentionKind.GITOPS_VALUES) if what else _Use(f"a field of the {kind}")
    if any(str(step).endswith("Probe") for step in path):
        return _Use("a probe outside a manifest, as in Helm values", MentionKind.PROBE_IN_VALUES)
    if {"run", "script", "cmds"} & set(path):
        return _Use("a script", MentionKind.SCRIPT)
    return _Use("a setting outside a manifest")
