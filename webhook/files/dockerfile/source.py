"""Which files are Dockerfiles."""

import re

from webhook.files.dockerfile.contents import Dockerfile
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Fix, Source
from webhook.files.sources.resource import Change
from webhook.probes.rules.command import MENTION

_NAME = re.compile(r"(?:docker|container)file(?:[.-].*)?|.*\.(?:docker|container)file", re.IGNORECASE)
_ABOUT_A_DOCKERFILE = (".md", ".dockerignore", ".yaml", ".yml", ".json", ".go", ".py", ".sh")
_FIRST_INSTRUCTION = re.compile(r"(?:\s*+#.*+)*+\s*+(?:FROM|ARG)[ \t]+[^\s:]", re.IGNORECASE)


class DockerfileSource(Source[Dockerfile]):
    def wants(self, file: InputFile) -> bool:
        return file.named or _has_the_name(file)

    def collect(self, file: InputFile) -> Dockerfile | None:
        if file.named and _FIRST_INSTRUCTION.match(file.text):
            return _read(file)
        if _has_the_name(file) and MENTION.search(file.text):
            return _read(file)
        return None

    def fix(self, contents: Dockerfile, changes: list[Change]) -> Fix:
        return Fix()  # it holds no probes


def _has_the_name(file: InputFile) -> bool:
    name = file.path.name if file.path else ""
    return bool(_NAME.fullmatch(name)) and not name.lower().endswith(_ABOUT_A_DOCKERFILE)


def _read(file: InputFile) -> Dockerfile:
    # Most runs meet no Dockerfile, and need not load the parsers.
    from webhook.files.dockerfile.removal import read_dockerfile

    return read_dockerfile(file)
