"""Which files are Dockerfiles, and what the commands learn about one."""

import re
from dataclasses import dataclass, field, replace
from typing import cast

from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents, FileEdit, Source
from webhook.probes.rules.command import MENTION
from webhook.reports.problem import Problem


@dataclass(eq=False)
class Dockerfile(Contents):
    installs: list[int] = field(default_factory=list)  # the lines that bring the tool in
    edit: FileEdit | None = None  # the complete removal, with any uses left in place
    obstacle: Problem | None = None  # why there is no edit; its subject is the line
    copies_tool_from: list[str] = field(default_factory=list)  # external images, other than the tool's own
    dropped_stages: list[str] = field(default_factory=list)  # by the edit


_NAME = re.compile(r"(?:docker|container)file(?:[.-].*)?|.*\.(?:docker|container)file", re.IGNORECASE)
_ABOUT_A_DOCKERFILE = (".md", ".dockerignore", ".yaml", ".yml", ".json", ".go", ".py", ".sh")
_FIRST_INSTRUCTION = re.compile(r"(?:\s*+#.*+)*+\s*+(?:FROM|ARG)[ \t]+[^\s:]", re.IGNORECASE)


class DockerfileSource(Source[Dockerfile]):
    def wants(self, file: InputFile) -> bool:
        return file.named or _has_the_name(file)

    def collect(self, file: InputFile) -> Dockerfile | None:
        if file.named and _FIRST_INSTRUCTION.match(file.text):
            return self._read(file)
        if _has_the_name(file) and MENTION.search(file.text):
            return self._read(file)
        return None

    def _read(self, file: InputFile) -> Dockerfile:
        # Most runs meet no Dockerfile, and need not load the parsers.
        from webhook.files.dockerfile.removal import read_dockerfile

        known, key = self.options.dockerfiles, (file.name, file.data)
        if key not in known:
            known[key] = read_dockerfile(file)
        return replace(cast(Dockerfile, known[key]), file=file)


def _has_the_name(file: InputFile) -> bool:
    name = file.path.name if file.path else ""
    return bool(_NAME.fullmatch(name)) and not name.lower().endswith(_ABOUT_A_DOCKERFILE)
