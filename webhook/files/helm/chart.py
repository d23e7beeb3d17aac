"""A chart's files, with its subcharts and local dependencies, as they will be copied for Helm."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from webhook.documents.elements import parse
from webhook.documents.text import LARGEST_FILE, FileError
from webhook.files.sources.files import InputFile
from webhook.probes.rules.command import MENTION

MOST_FILES = 20_000
_OWN_FILE = re.compile(r"(?:Chart|requirements)\.yaml|(?:templates|crds)/.*|charts/[^/]*\.tgz")
_VALUES_FILE = re.compile(r"(?:[^/]*values[^/]*|(?:ci|values)/[^/]*)\.ya?ml")
_LOWER_BOUND = re.compile(r"(?:^|[\s,|])(>=?|[=^~]?)\s*v?(\d+)\.(\d+)(?:\.(\d+))?")
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)


@dataclass(frozen=True)
class Subchart:
    """One chart of the tree. The top chart counts as one too."""

    folder: PurePosixPath  # in the copy
    key: tuple[str, ...] = ()  # under which the top chart holds its values
    switches: tuple[tuple[str, ...], ...] = ()  # the values that turn it on
    local: bool = True  # inside the top chart's folder

    def value_path(self, dotted: str) -> tuple[str, ...]:
        return self.path_of(tuple(dotted.strip(".").split(".")))

    def path_of(self, path: tuple[str, ...]) -> tuple[str, ...]:
        return path if path[:1] == ("global",) else self.key + path


@dataclass(frozen=True, eq=False)
class ChartFile:
    file: InputFile
    scope: Subchart
    name: str  # within its own chart

    @property
    def place(self) -> PurePosixPath:
        return self.scope.folder / self.name

    @property
    def is_template(self) -> bool:
        return self.name.startswith("templates/")

    @property
    def is_values(self) -> bool:
        return bool(_VALUES_FILE.fullmatch(self.name))


def belongs_to_helm(name: str) -> bool:
    """Of the files below a chart's folder, the others may be plain manifests."""
    return bool(_OWN_FILE.fullmatch(name) or _VALUES_FILE.fullmatch(name))


class Chart:
    def __init__(self, folder: Path, given_values: list[InputFile]) -> None:
        self.folder = folder
        self.files: list[ChartFile] = []
        self.generated: dict[PurePosixPath, str] = {}  # stands in for a file in the copy
        self.missing: list[str] = []  # dependencies that would have to be downloaded
        self.packed_twins: list[ChartFile] = []  # of subcharts that are also here as folders, which are used instead
        self.broken: FileError | None = None  # matters only if the chart is rendered
        self.schemas: list[ChartFile] = []  # not copied, since they may refer to URLs, which Helm would fetch
        self._aliased: dict[tuple[str, ...], str] = {}  # the names of dependencies, by their key
        top = Subchart(PurePosixPath("chart"))
        metadata = self._add(folder, top, ())
        self.is_library = metadata.get("type") == "library"
        self.least_kubernetes = _least_version(str(metadata.get("kubeVersion")))
        self.found_values = [
            each for each in self.files if each.scope is top and each.is_values and each.name != "values.yaml"
        ]
        known = {os.path.realpath(each.file.name): each for each in self.files}
        self.given_values = [
            known.get(os.path.realpath(file.name)) or ChartFile(file, Subchart(PurePosixPath()), f"values-{index}.yaml")
            for index, file in enumerate(given_values)
        ]
        self.files += [each for each in self.given_values if each not in self.files]

    @property
    def templates(self) -> list[ChartFile]:
        return [each for each in self.files if each.is_template]

    @property
    def archives(self) -> list[ChartFile]:
        return [each for each in self.files if re.fullmatch(r"charts/[^/]*\.tgz", each.name)]

    def archive_of(self, template: str) -> ChartFile | None:
        """The packed subchart that holds a template, as Helm names it."""
        for each in self.archives:
            above = "".join(f"charts/{key}/" for key in each.scope.key)
            found = re.match(rf"{re.escape(above)}charts/([^/]+)/", template)
            if found and _packs(each.name, self._aliased.get((*each.scope.key, found[1]), found[1])):
                return each
        return None

    def holds(self, pattern: re.Pattern[str]) -> bool:
        """Outside comments, in the chart's own files."""
        return any(
            _holds(each, pattern) for each in self.files if each.scope.folder.parts and belongs_to_helm(each.name)
        )

    def _add(self, folder: Path, scope: Subchart, above: tuple[Path, ...], *, packed: bool = False) -> dict[str, Any]:
        """`packed` is for a dependency that Helm would pack, which leaves its ignored files out."""
        ignored = _ignore_rules(folder) if packed else []
        for path in _walk(folder):
            each = ChartFile(InputFile(path, named=False), scope, path.relative_to(folder).as_posix())
            if each.name == "values.schema.json":
                self.schemas.append(each)
            elif each.name != "templates/NOTES.txt" and not _is_ignored(each.name, ignored):
                self.files.append(each)
        if len(self.files) > MOST_FILES:
            raise FileError(
                str(self.folder),
                None,
                f"the chart has more than the limit of {MOST_FILES:,} files; move those that Helm does not need",
            )
        metadata = self._read(folder / "Chart.yaml")
        listed = metadata.get("dependencies") or self._read(folder / "requirements.yaml").get("dependencies")
        wanted = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        subcharts = {
            str(self._read(path).get("name")): path.parent for path in sorted(folder.glob("charts/*/Chart.yaml"))
        }
        inside, present = set(subcharts), []
        twins = [each for each in self.files if each.scope is scope and any(_packs(each.name, sub) for sub in inside)]
        self.files = [each for each in self.files if each not in twins]
        self.packed_twins += [each for each in twins if _holds(each, MENTION)]
        for dependency in wanted:
            name, repository = str(dependency.get("name")), str(dependency.get("repository"))
            self._aliased[(*scope.key, str(dependency.get("alias") or name))] = name
            source = Path(os.path.normpath(folder / repository.removeprefix("file://")))
            if name in subcharts or any(each.scope is scope and _packs(each.name, name) for each in self.files):
                present.append(dependency)
            elif repository.startswith("file://") and (source / "Chart.yaml").is_file():
                subcharts[name] = source
                present.append(dependency)
            else:
                self.missing.append(name)
        above = (*above, folder.resolve())
        for name, source in subcharts.items():
            entry = next((each for each in present if each.get("name") == name), {})
            switch = (scope.value_path(str(entry["condition"]).split(",")[0]),) if entry.get("condition") else ()
            inner = Subchart(
                scope.folder / "charts" / (source.name if name in inside else source.resolve().name),
                (*scope.key, str(entry.get("alias") or name)),
                scope.switches + switch,
                scope.local and source.resolve().is_relative_to(above[0]),
            )
            if source.resolve() not in above:
                self._add(source, inner, above, packed=packed or name not in inside)
        # Without what is missing, Helm still renders a chart that does not call into it.
        kept = {key: value for key, value in metadata.items() if key != "kubeVersion"} | {"dependencies": present}
        self.generated[scope.folder / "Chart.yaml"] = yaml.safe_dump(kept)
        if (folder / "requirements.yaml").is_file():
            self.generated[scope.folder / "requirements.yaml"] = yaml.safe_dump({"dependencies": present})
        return metadata

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            documents = parse(str(path), InputFile(path).text) if path.is_file() else []
        except FileError as error:
            self.broken = error
            return {}
        return next((each.data for each in documents if isinstance(each.data, dict)), {})


def _least_version(constraint: str) -> tuple[int, ...]:
    """Of the first alternative in a kubeVersion."""
    bounds = _LOWER_BOUND.findall(re.sub(r"(?:<=?|!=|\s-\s)\s*\S+", "", constraint.partition("||")[0]))
    versions = [(int(major), int(minor) + (test == ">"), int(patch or 0)) for test, major, minor, patch in bounds]
    return max(versions, default=())


def _ignore_rules(folder: Path) -> list[str]:
    file = folder / ".helmignore"
    lines = InputFile(file).text.splitlines() if file.is_file() else []
    return ["templates/.?*", *(line.strip() for line in lines if line.strip() and not line.startswith(("#", "!")))]


def _is_ignored(name: str, rules: list[str]) -> bool:
    """As Helm reads them: a rule with a slash inside is a path, any other a name, and a last slash means a folder."""
    parts = name.split("/")
    for rule in rules:
        steps, longest = rule.strip("/").split("/"), len(parts) - rule.endswith("/")
        if "/" in rule.rstrip("/"):
            if len(steps) <= longest and all(map(fnmatchcase, parts, steps)):
                return True
        elif any(fnmatchcase(part, steps[0]) for part in parts[:longest]):
            return True
    return False


def _packs(file: str, chart: str) -> bool:
    return bool(re.fullmatch(rf"charts/{re.escape(chart)}(?:-v?\d.*)?\.tgz", file))


def _walk(root: Path) -> Iterator[Path]:
    """Regular files, through symlinks as Helm goes, without the subcharts."""
    for name, folders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        folders[:] = sorted(
            each
            for each in folders
            if not each.startswith(".") and each != "node_modules"
            if not (folder / each / "Chart.yaml").exists()
            if not folder.resolve().is_relative_to((folder / each).resolve())
        )
        yield from (folder / each for each in sorted(files) if (folder / each).is_file())


def _holds(each: ChartFile, pattern: re.Pattern[str]) -> bool:
    if not each.name.endswith(".tgz"):
        return bool(pattern.search(each.file.text) and pattern.search(_COMMENT.sub("", each.file.text)))
    with suppress(OSError, EOFError, zlib.error), gzip.open(each.file.name) as archive:
        data = archive.read(LARGEST_FILE + 1)
        return len(data) > LARGEST_FILE or bool(pattern.search(data.decode("latin-1")))
    return False
