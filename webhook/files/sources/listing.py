"""Listing the files below a folder: those that git does not ignore, or else all."""

import os
import stat
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from webhook.documents.text import FileError
from webhook.files.sources.problems import Gap
from webhook.reports.problem import NextStep

_NEVER_WALKED = (".git", "node_modules")
_GIT_SECONDS = 60
# A repository's own config must not be able to start a program.
_GIT = ("git", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", "--no-optional-locks")
# git sets these for its hooks, and they would be wrong for a nested repository.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_NOT_CHECKED_OUT = "S"


def _left_out(code: str, reason: str, advice: str, command: str = "") -> Gap:
    return Gap(code=code, cause=f"not fully searched, since {reason}", next_step=NextStep(advice, command))


_UPDATE, _DISABLE = "git submodule update --init --recursive", "git sparse-checkout disable"
_SUBMODULE = _left_out("submodule", "the submodule is not checked out", f"run `{_UPDATE}`", _UPDATE)
_LINK = _left_out("link", "it is a link to a folder elsewhere", "name the folder that holds both")
_SPARSE = _left_out("sparse-checkout", "the checkout is sparse", f"run `{_DISABLE}`", _DISABLE)


@dataclass
class Listing:
    """Names are relative to the folder."""

    files: list[str] = field(default_factory=list)  # regular ones, or links to them
    ignored: list[str] = field(default_factory=list)  # YAML and JSON that git ignores, outside hidden folders
    asked_git: bool = False
    errors: list[FileError] = field(default_factory=list)
    left_out: dict[str, Gap] = field(default_factory=dict)  # folders whose files are not there to list


class Listings:
    """Lists each folder once, for all who search it."""

    def __init__(self) -> None:
        self._listed: dict[Path, Listing] = {}

    def of(self, folder: Path) -> Listing:
        real = folder.resolve()
        if real not in self._listed:
            listing = self._listed[real] = Listing()
            _list(real, "", listing)
            listing.files.sort(key=lambda name: name.rpartition("/")[::2])
            if listing.asked_git:
                listing.ignored = sorted(set(_yaml_and_json(real)).difference(listing.files))
        return self._listed[real]


def _list(root: Path, prefix: str, listing: Listing) -> None:
    top = f"{root}/"
    # git lists nothing in a folder that it ignores, but whoever names such a folder means its files.
    for name in _known_to_git(root, prefix, listing) or _walk(root, prefix, listing):
        path = top + name
        try:
            mode = os.lstat(path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue  # deleted, and still in git's index
        except OSError as error:
            listing.errors.append(FileError(path, None, error.strerror or "cannot be read"))
            continue
        if stat.S_ISREG(mode) or os.path.isfile(path):  # noqa: PTH113 - Path is slow for so many
            listing.files.append(name)
        elif stat.S_ISDIR(mode) and Path(path, ".git").exists():
            _list(root, f"{name}/", listing)
        elif stat.S_ISDIR(mode):
            listing.left_out[name] = _SUBMODULE
        elif os.path.isdir(path) and not Path(path).resolve().is_relative_to(root):  # noqa: PTH112
            listing.left_out[name] = _LINK


def _known_to_git(root: Path, prefix: str, listing: Listing) -> list[str]:
    """A submodule or a nested repository is one name."""
    environment = {name: value for name, value in os.environ.items() if name not in _GIT_LOCATIONS}
    try:
        answer = subprocess.run(
            [*_GIT, "-C", root / prefix, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"],
            env=environment | {"GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    listing.asked_git = True
    for warning in os.fsdecode(answer.stderr).splitlines():
        if "could not open directory" in warning:
            listing.errors.append(FileError(str(root / prefix), None, warning.removeprefix("warning: ")))
    tags = {prefix + entry[2:].rstrip("/"): entry[0] for entry in os.fsdecode(answer.stdout).split("\0") if entry}
    if any(tag == _NOT_CHECKED_OUT and not (root / name).exists() for name, tag in tags.items()):
        listing.left_out[prefix or "."] = _SPARSE
    return [name for name in tags if name != f"{prefix}."]


def _yaml_and_json(root: Path) -> Iterator[str]:
    """Rendered manifests are often ignored by git, and applied all the same."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_WALKED]
        paths = (f"{folder}/{name}" for name in files if name.lower().endswith((".yaml", ".yml", ".json")))
        yield from (path.removeprefix(f"{root}/") for path in paths if os.path.isfile(path))  # noqa: PTH113


def _walk(root: Path, prefix: str, listing: Listing) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        listing.errors.append(FileError(error.filename, None, error.strerror or "cannot be read"))

    top = root / prefix
    for folder, folders, files in os.walk(top, onerror=unreadable):
        here = Path(folder)
        wanted = [name for name in folders if name not in _NEVER_WALKED]
        apart = [name for name in wanted if os.path.islink(here / name) or os.path.exists(here / name / ".git")]  # noqa: PTH110, PTH114 - they never raise
        folders[:] = [name for name in wanted if name not in apart]
        within = "".join(f"{part}/" for part in here.relative_to(root).parts)
        yield from (within + name for name in (*files, *apart))
