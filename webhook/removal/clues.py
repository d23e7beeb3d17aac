"""What the files that never mention the tool can still tell."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from webhook.documents.text import FileError
from webhook.kube.images import short_name
from webhook.sources.dockerfile.names import is_tool_file
from webhook.sources.files import InputFile

_CONTAINERS = re.compile(rb'containers"?:')
_TEXT = re.compile(rb"\A(?!version https://git-lfs)")  # such a pointer stands for a binary
_FROM = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*(\S+)", re.MULTILINE | re.IGNORECASE)


@dataclass
class Clues:
    """`image` is the one that the user named, if any."""

    image: str | None
    file_names: set[str] = field(default_factory=set)
    saw_manifest: bool = False
    image_is_mentioned: bool = False
    builds_on_image: list[str] = field(default_factory=list)  # Dockerfiles
    binaries: list[str] = field(default_factory=list)  # copies of the tool, which a COPY of a folder takes unseen

    def add(self, file: InputFile) -> None:
        name = file.path.name if file.path else file.name
        self.file_names.add(name)
        wanted = short_name(self.image or "")
        with suppress(FileError):  # the sources report it if it matters
            if is_tool_file(name) and not file.holds(_TEXT):
                self.binaries.append(file.name)
            elif name.lower().endswith((".yaml", ".yml", ".json")):
                self.saw_manifest = self.saw_manifest or file.holds(_CONTAINERS)
                if wanted and not self.image_is_mentioned and file.holds(re.compile(re.escape(wanted).encode())):
                    as_image = rf"(?:image|repository|newName)\"?:[^\n]*(?<![\w.-]){re.escape(wanted)}(?![\w./-])"
                    self.image_is_mentioned = bool(re.search(as_image, file.text))
            elif wanted and re.search("dockerfile|containerfile", name, re.IGNORECASE):
                bases = (short_name(base) for base in _FROM.findall(file.text))
                if wanted in bases:
                    self.builds_on_image.append(file.name)
