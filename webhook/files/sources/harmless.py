"""The mentions, other than prose and comments, that run nothing, and the files that a container may run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path, PurePath

from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.languages import is_prose
from webhook.probes.rules.command import MENTION

_WORD = re.compile(r"[\w.*+-]+")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_ANY_TEXT = re.compile(rb"\S")
_FOUND_BY_THEMSELVES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "MAKE": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}
CONTAINER_LIST = re.compile(r"\w*[cC]ontainers|sidecars|steps")
NAME_KEYS = ("container_name", "containerName", "kubectl.kubernetes.io/default-container")
_LOCK_FILE = (
    r"[^/]*(?:\.lock|\.lockfile|-lock\.(?:json|ya?ml)|\.lock\.(?:json|hcl|toml))|npm-shrinkwrap\.json"
    r"|go\.(?:mod|sum|work|work\.sum)|vendor/modules\.txt|aqua-checksums\.json|Package\.resolved"
)
_BOT_CONFIG = (
    r"\.?renovate[^/]*\.json[5c]?|\.renovaterc|\.?renovate/.*\.json[5c]?|\.dependabot/config\.ya?ml"
    r"|\.github/(?:dependabot|labeler|mergify|release-drafter|stale)\.ya?ml|updatecli(?:\.d)?/.*\.ya?ml"
    r"|\.(?:mergify|grype|hadolint|trivyignore|pre-commit-config|coderabbit)\.ya?ml|(?:osv-scanner|\.gitleaks)\.toml"
    r"|\.(?:snyk|whitesource|gitattributes|\w+ignore)|CODEOWNERS"
)
_RECORD = re.compile(rf"(?:^|/)(?:{_LOCK_FILE}|{_BOT_CONFIG})$")
_RENOVATE_PRESET = re.compile(r"""\$schema["']?\s*:\s*["']https://docs\.renovatebot\.com/""")
_VERSION_CHECK = re.compile(
    rf"""{MENTION.pattern}[\w.-]*["']?[ \t]+--?version[ \t]*(?:$|[\r\n;&|>)`"'#]|\d>)""", re.IGNORECASE
)
_NAME_LINE = re.compile(r"""( *(?:- +)?)([\w./-]+): +(?:[\w"'. -]|\{\{[^{}]*\}\})+(?:#.*)?\s*""")
_KEY_LINE = re.compile(r"( *(?:- +)?)([\w-]+):(?:\s|$)")
_PLACE_KEY = re.compile(r"(?:^|[_.-])(?:cluster|namespace|repository)(?:[_-]?name)?$", re.IGNORECASE)
_FARTHEST_PARENT = 20_000  # characters


def reached_from(callers: list[InputFile], files: Iterable[InputFile]) -> set[str]:
    """Real paths. A base name is enough, since a COPY may put the file anywhere."""
    by_name: dict[str, list[InputFile]] = defaultdict(list)
    for file in files:
        path = PurePath(file.name)
        # All of a folder such as entrypoint.d is run.
        for name in _WORD.findall(path.name)[-1:] + [path.parent.name] * (path.parent.suffix == ".d"):
            by_name[name].append(file)
    reached, pending = set[str](), list(callers)
    while pending:
        for word in _names_in(pending.pop()):
            for name in matching(by_name, word) if "*" in word and word.strip("*.") else [word]:
                named = by_name.pop(name, [])
                reached.update(os.path.realpath(file.name) for file in named)
                pending += named
    return reached


def in_charts(files: list[InputFile]) -> set[str]:
    """Real paths. With .Files, a template can hand any file of its chart to a container."""
    paths = (Path(file.name).resolve() for file in files)
    return {str(path) for path in paths if any((folder / "Chart.yaml").is_file() for folder in path.parents)}


def _names_in(file: InputFile) -> set[str]:
    with suppress(FileError):
        if file.holds(_ANY_TEXT) and not is_prose(file):
            words = set(_WORD.findall(_COMMENT_LINE.sub("", file.text)))
            return words.union(*(_FOUND_BY_THEMSELVES.get(word, ()) for word in words))
    return set()


def is_only_a_record(file: InputFile) -> bool:
    """A lock file, or a bot's config."""
    if file.text.startswith("#!"):
        return False
    path = PurePath(file.name).as_posix()
    return bool(_RECORD.search(path) or (path.endswith((".json", ".json5")) and _RENOVATE_PRESET.search(file.text)))


def checks_version(text: str, offset: int) -> bool:
    return bool(_VERSION_CHECK.match(text, offset))


def names_a_container(text: str, offset: int) -> bool:
    """Judged by indentation, since templates and Helm values hold containers too."""
    start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
    if not (line := _NAME_LINE.fullmatch(text, start, end if end >= 0 else len(text))):
        return False
    if line[2] != "name":
        return line[2] in NAME_KEYS
    above = (_KEY_LINE.match(each) for each in reversed(text[max(start - _FARTHEST_PARENT, 0) : start].splitlines()))
    parent = next((key[2] for key in above if key and len(key[1]) < len(line[1])), "")
    return bool(CONTAINER_LIST.fullmatch(parent))


def names_a_place(key: str, value: str) -> bool:
    """A cluster, namespace or repository that is named after the tool, as in `CLUSTER: grpc-health-probe-demo`."""
    return bool(_PLACE_KEY.search(key) and re.fullmatch(r"[\w-]+", value)) and not MENTION.fullmatch(value)


def names_a_stage(text: str, offset: int) -> bool:
    """As in `docker build --target without-grpc-health-probe`."""
    return bool(re.search(r"--target[= ]+[\"']?[\w.-]*\Z", text[max(0, offset - 100) : offset]))
