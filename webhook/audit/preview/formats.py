"""Printing previews in each format."""

from webhook.audit.preview.simulate import Preview
from webhook.audit.preview.summary import preview_lines
from webhook.documents.diff import unified_diff
from webhook.documents.dump import to_json, to_yaml
from webhook.errors import printable
from webhook.reports import terminal
from webhook.reports.layout import stdout_width, wrap


def print_previews(previews: list[Preview], output: str) -> None:
    pods = [each.after for each in previews]
    if output == "yaml":
        terminal.emit(to_yaml(pods))
    elif output == "json" and pods:
        terminal.emit(to_json(pods[0] if len(pods) == 1 else {"apiVersion": "v1", "kind": "List", "items": pods}))
    for each in previews:
        if output == "diff":
            title = printable(each.title)
            terminal.emit_diff(
                unified_diff(to_yaml([each.before]), to_yaml([each.after]), title, f"{title} (admitted and bound)")
            )
            terminal.emit("".join(wrap(line, stdout_width(), hang=2) for line in preview_lines(each)))
            continue
        if output == "patch":
            terminal.emit(to_json(each.operations, one_line=len(previews) > 1))
        terminal.say(*preview_lines(each))
