"""What the files that never mention the tool can still tell."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from webhook.documents.text import FileError
from webhook.kube.images import short_name
from webhook.sources.dockerfile.names import is_tool_file
from webhook.sources.files import InputFile

_TEXT = re.compile(rb"\A(?!version https://git-lfs)")  # such a pointer stands for a binary
_FROM = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*(\S+)", re.MULTILINE | re.IGNORECASE)
_DOCKERFILE = re.compile("dockerfile|containerfile", re.IGNORECASE)


@dataclass
class Clues:
    """Images go by their short names. `wanted` are those that the user named."""

    wanted: set[str]
    mentioned: set[str] = field(default_factory=set)  # those of them that some YAML or JSON calls an image
    files: dict[str, list[InputFile]] = field(default_factory=lambda: defaultdict(list))  # by base name
    dockerfiles: list[str] = field(default_factory=list)  # with or without the tool
    built_on: set[str] = field(default_factory=set)  # the images that they start from
    binaries: list[str] = field(default_factory=list)  # copies of the tool, which a COPY of a folder takes unseen

    def add(self, file: InputFile) -> None:
        name = file.path.name if file.path else file.name
        self.files[name].append(file)
        with suppress(FileError):  # the sources report it if it matters
            if is_tool_file(name) and not file.holds(_TEXT):
                self.binaries.append(file.name)
            elif name.lower().endswith((".yaml", ".yml", ".json")):
                self.mentioned |= {image for image in self.wanted - self.mentioned if _mentions_image(file, image)}
            elif _DOCKERFILE.search(name) and (bases := _FROM.findall(file.text)):
                self.dockerfiles.append(file.name)
                self.built_on.update(map(short_name, bases))


def _mentions_image(file: InputFile, image: str) -> bool:
    as_image = rf"(?:image|repository|newName)\"?:[^\n]*(?<![\w.-]){re.escape(image)}(?![\w./-])"
    return file.holds(re.compile(re.escape(image).encode())) and bool(re.search(as_image, file.text))
