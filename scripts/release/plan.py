"""What to release, from make's variables, with every refusal that needs no registry."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scripts.release.commands import run
from scripts.tool import default_base
from scripts.version import read_version
from webhook.errors import UserError

_HOST = r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9-]+(?=:))(:[0-9]{1,5})?"
_FOLDER = r"/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_PLATFORM = r"linux/[a-z0-9]+"


@dataclass(frozen=True)
class Plan:
    version: str
    commit: str
    registry: str  # empty: push nothing
    image: str  # the repository; empty: the chart's placeholder
    platforms: list[str]
    base: str
    key: str


def make_plan(root: Path, variables: Mapping[str, str]) -> Plan:
    version = read_version(root)
    commit = run("release outside a git checkout", "git", "rev-parse", "HEAD", cwd=root).strip()
    _check_tags(root, version, variables.get("TAG", ""))

    registry, image, key = (variables.get(name, "") for name in ("REGISTRY", "IMAGE", "COSIGN_KEY"))
    if registry and image:
        raise UserError("REGISTRY and IMAGE exclude each other: with REGISTRY, the image is REGISTRY/podwright")
    if image and not re.fullmatch(f"{_HOST}({_FOLDER})+", image):
        raise UserError(f"IMAGE must be HOST[:PORT]/PATH in lower case, with no scheme or tag, not {image!r}")
    if registry and not re.fullmatch(f"{_HOST}({_FOLDER})*", registry):
        raise UserError(f"REGISTRY must be HOST[:PORT][/PATH] in lower case, with no scheme or tag, not {registry!r}")

    platforms = variables.get("PLATFORMS", "").replace(",", " ").split()
    for platform in platforms:
        if not re.fullmatch(_PLATFORM, platform):
            raise UserError(f"PLATFORMS must be a list such as linux/amd64,linux/arm64, but has {platform!r}")

    if registry:
        image = f"{registry}/podwright"
        if not key:
            raise UserError("what is pushed is signed, so REGISTRY needs COSIGN_KEY")
        if changes := run("read the checkout", "git", "status", "--porcelain", "--untracked-files=no", cwd=root):
            raise UserError(f"only a commit is pushed, and these changes are in none:\n{changes.rstrip()}")
    return Plan(version, commit, registry, image, sorted(set(platforms)), variables.get("BASE") or default_base(), key)


def _check_tags(root: Path, version: str, given: str) -> None:
    tags = run("read the tags", "git", "tag", "--points-at=HEAD", "--list", "v[0-9]*", cwd=root).split()
    for tag in [given] if given else tags:
        if tag != f"v{version}":
            raise UserError(f"the tag {tag!r} disagrees with pyproject.toml, whose version needs the tag v{version}")
