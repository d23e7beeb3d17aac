"""The lines of a file that name the probe tool."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from webhook.files.sources.files import ARCHIVES, InputFile
from webhook.files.sources.remedies import remedy_for
from webhook.files.sources.resource import Location
from webhook.files.sources.set_aside import COMMENT, EXTERNAL, flag_for
from webhook.probes.rules.command import MENTION

LONGEST_QUOTE = 160
_LINE_END = re.compile(r"\r\n|\n|\r")


class Mention(NamedTuple):
    """A use that we cannot edit."""

    file: str
    line: int
    text: str  # never shown, since it may hold a secret
    what: str  # such as "a script"
    image: str = ""  # empty if it could be any image's
    remedy: str = ""  # empty if `what` tells
    beside_install: bool = False  # then --ignore would hide the install too

    @property
    def next_step(self) -> str:
        """An edit or a command, to end a message with."""
        remedy = self.remedy or remedy_for(self.what, self.text)
        if self.beside_install:
            return f"{remedy}; or, if it never runs in your image, put a `# {COMMENT}` line above its instruction"
        if self.file.lower().endswith(ARCHIVES):
            return f"{remedy}; or, if no packed chart runs in your image, pass {EXTERNAL}"
        takes_comments = not self.file.lower().endswith(".json")
        comment = f"add a `{COMMENT}` comment or " if takes_comments else ""
        return f"{remedy}; or, if it never runs in your image, {comment}pass {flag_for(self.file)}"

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)


class MentionedLine(NamedTuple):
    location: Location
    text: str  # cut to what is around its first mention
    offsets: list[int]  # of each mention, within the file's text


def mentioned_lines(file: InputFile) -> list[MentionedLine]:
    text = file.text
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    offsets: dict[int, list[int]] = defaultdict(list)
    for match in MENTION.finditer(text):
        offsets[bisect_right(starts, match.start())].append(match.start())
    lines = []
    for line, found in offsets.items():
        start = max(starts[line - 1], min(found[0] - LONGEST_QUOTE // 2, starts[line] - LONGEST_QUOTE))
        quote = text[start : min(starts[line], start + LONGEST_QUOTE)].strip()
        lines.append(MentionedLine(Location(file.name, line), quote, found))
    return lines
