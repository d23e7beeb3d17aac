"""The image builds that a repository declares: in Skaffold, compose, bake, workflows, Makefiles and scripts."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.kube.images import last_name_in, short_name
from webhook.kube.objects import Strings, as_list, dig

_SCRIPT = re.compile(r"(?:gnu)?makefile(?:\..*)?|justfile|jenkinsfile|.*\.(?:mk|sh|bash)")
_NAMES_A_BUILD = re.compile(rb"(?:docker|podman|buildah|buildx)\S* +\S* ?(?:build|bud)|build-push-action|--target")
_HAS_ARTIFACTS = re.compile(rb"apiversion:\s*[\"']?skaffold/")
_HAS_SERVICES = re.compile(rb"services:(?<![ -~]services:)")  # at the start of a line
_COMMAND = re.compile(r"(?i:docker|podman|buildah)\S*(?: +(?:buildx|image))? +(?:build|bud) +([^\n;&|]*)")
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export +|- +)?(\w+)[ \t]*(?:[:?]?=|: )[ \t]*["']?([^\s"']+)["']?[ \t]*$""")
_VARIABLE = re.compile(r"\$\{\{ *(?:env\.)?([^}]*?) *\}\}|\$\$?[({]([^(){}]*)[)}]|\$\$?(\w+)")
_UNKNOWN = "?"
_SWITCHES = {"--push", "--load", "--pull", "--no-cache", "--rm", "--force-rm", "--squash", "--quiet", "-q", "--layers"}


class DeclaredBuild(NamedTuple):
    dockerfile: str  # its real path. Empty if that is not known.
    images: frozenset[str]  # short names, among which an empty one is not known
    target: str = ""
    file: str = ""  # that declares it


def declared_builds(file: InputFile) -> list[DeclaredBuild]:
    """A file that cannot be read declares nothing. The sources report it, if it matters."""
    name = os.path.basename(file.name).lower()  # noqa: PTH119 - it meets every file, and Path is slow
    try:
        if name.startswith("docker-bake") and name.endswith((".hcl", ".json")):
            return list(_in_bake(file))
        if name.endswith((".yaml", ".yml")) and file.holds(_NAMES_A_BUILD, _HAS_ARTIFACTS, _HAS_SERVICES):
            return [*_in_commands(file), *_in_yaml(file)]
        return list(_in_commands(file)) if _SCRIPT.fullmatch(name) and file.holds(_NAMES_A_BUILD) else []
    except FileError:
        return []


def _declare(file: InputFile, dockerfile: str, tags: list[str], target: object, *, is_beside: bool) -> DeclaredBuild:
    """A command may run in its file's folder, or in any folder above."""
    folder = Path(file.name).resolve().parent
    candidates = (each / dockerfile for each in ([folder] if is_beside else [folder, *folder.parents]))
    found = next((os.path.realpath(each) for each in candidates if os.path.isfile(each)), "")  # noqa: PTH113
    images = frozenset(short_name(last_name_in(tag)) for tag in tags or [""])
    return DeclaredBuild(found, images, str(target or "").lower(), file.name)


def _within(context: object, dockerfile: object) -> str:
    return f"{context or '.'}/{dockerfile or 'Dockerfile'}"


def _entries(value: object) -> list[tuple[str, Any]]:
    return list(value.items()) if isinstance(value, dict) else []


def _in_yaml(file: InputFile) -> Iterator[DeclaredBuild]:
    variables = dict(_ASSIGNMENT.findall(file.text))
    for data in (each.data for each in parse(file.name, file.text)):
        for config in data, *as_list(dig(data, "profiles")):  # Skaffold
            for artifact in as_list(dig(config, "build", "artifacts")):
                builder = dig(artifact, "docker") or dig(artifact, "kaniko")
                dockerfile = _within(dig(artifact, "context"), dig(builder, "dockerfile"))
                yield _declare(file, dockerfile, [str(dig(artifact, "image"))], dig(builder, "target"), is_beside=True)
        for name, service in _entries(dig(data, "services")):  # compose
            if build := dig(service, "build"):
                context = build if isinstance(build, str) else dig(build, "context")
                tags = [
                    _expand(str(each), {}) for each in (dig(service, "image") or name, *as_list(dig(build, "tags")))
                ]
                dockerfile = _within(context, dig(build, "dockerfile"))
                yield _declare(file, dockerfile, tags, dig(build, "target"), is_beside=True)
        for step in (step for _, job in _entries(dig(data, "jobs")) for step in as_list(dig(job, "steps"))):
            if "build-push-action" in str(dig(step, "uses")):
                given = {key: _expand(str(value), variables) for key, value in _entries(dig(step, "with"))}
                dockerfile = given.get("file") or _within(given.get("context"), None)
                tags = given.get("tags", "").replace(",", " ").split()
                yield _declare(file, dockerfile, tags, given.get("target"), is_beside=False)


def _in_bake(file: InputFile) -> Iterator[DeclaredBuild]:
    if file.name.endswith(".json"):
        targets = [target for each in parse(file.name, file.text) for _, target in _entries(dig(each.data, "target"))]
    else:
        targets = [_hcl_fields(block) for block in re.findall(r'(?ms)^target +"[^"]*" *\{(.*?)^\}', file.text)]
    for target in targets:
        if not (tags := [_expand(str(each), {}) for each in as_list(dig(target, "tags"))]):
            yield DeclaredBuild("", frozenset(), str(dig(target, "target") or "").lower(), file.name)
        else:
            inherits_path = dig(target, "inherits") and not (dig(target, "context") and dig(target, "dockerfile"))
            dockerfile = _UNKNOWN if inherits_path else _within(dig(target, "context"), dig(target, "dockerfile"))
            yield _declare(file, dockerfile, tags, dig(target, "target"), is_beside=True)


def _hcl_fields(block: str) -> dict[str, Any]:
    strings = dict(re.findall(r'(\w+) *= *"([^"]*)"', block))
    lists = {key: re.findall(r'"([^"]*)"', items) for key, items in re.findall(r"(\w+) *= *\[([^\]]*)\]", block)}
    return strings | lists


def _in_commands(file: InputFile) -> Iterator[DeclaredBuild]:
    text = re.sub(r"(?m)^[ \t]*#.*|\\\r?\n|\r", " ", file.text)
    assigned = set(_ASSIGNMENT.findall(text))
    value_counts = Counter(name for name, _ in assigned)
    # One that is assigned twice may have either value.
    variables = {name: value for name, value in assigned if value_counts[name] == 1}
    for target in re.findall(r"--target[= ]+[\"']?([\w.-]+)", _COMMAND.sub("", text)):  # as in a variable of flags
        yield DeclaredBuild("", frozenset(), target.lower(), file.name)
    for command in _COMMAND.finditer(text):
        try:
            options, operands = _read_options(shlex.split(_expand(command[1], variables)))
        except ValueError:
            continue
        context = operands[-1] if operands else _UNKNOWN
        [dockerfile, *_] = options.get("-f") or options.get("--file") or [_within(context, None)]
        moved = re.findall(r"\bcd +(\S+)", text[text.rfind("\n", 0, command.start()) + 1 : command.start()])
        tags, target = options.get("-t", []) + options.get("--tag", []), "".join(options.get("--target", [])[:1])
        yield _declare(file, "/".join([*moved, dockerfile]), tags, target, is_beside=False)


def _read_options(words: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    options: dict[str, list[str]] = {}
    operands, remaining = [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif name not in _SWITCHES:
            options.setdefault(name, []).append(value if equals else next(remaining, ""))
    return options, operands


def _expand(text: str, variables: Strings) -> str:
    def value(match: re.Match[str]) -> str:
        name, _, default = (match[1] or match[2] or match[3] or "").partition(":-")
        return variables.get(name) or default or _UNKNOWN

    for _ in range(4):  # values may name further variables
        text = _VARIABLE.sub(value, text)[:4096]
    return text
