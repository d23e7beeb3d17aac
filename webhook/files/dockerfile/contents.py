"""What the commands learn about a Dockerfile."""

from dataclasses import dataclass, field

from webhook.files.sources.interface import Contents, FileEdit


@dataclass(eq=False)
class Dockerfile(Contents):
    installs: list[int] = field(default_factory=list)  # the lines that bring the tool in
    edit: FileEdit | None = None  # the complete removal, with any uses left in place
    obstacle: tuple[int, str] | None = None  # the line, and why there is no edit
    copies_tool_from: list[str] = field(default_factory=list)  # external images, other than the tool's own
    dropped_stages: list[str] = field(default_factory=list)  # by the edit
