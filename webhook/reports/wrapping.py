"""Breaking text into lines for a terminal. A word, command or snippet is never broken, so it can be copied."""

import re

from webhook.errors import printable

_PROGRAM = r"(?:kubectl|helm|podwright(?= (?:audit|certs|demo|doctor|migrate|preview|remove-binary|serve|zones)\b))"
# A command ends with its clause: at the first argument that punctuation follows.
_ARGUMENT = r"""(?:'[^']*'|"[^"]*"|\S)++"""
_COMMAND = rf"[`(]?{_PROGRAM}(?:(?<![,;:`])(?<!\w\.) {_ARGUMENT})+"
_SNIPPET = rf"`[^`]{{1,60}}`[^ ]*|grpc: \{{.*\}}[^ ]*|--ignore {_ARGUMENT}(?: --ignore {_ARGUMENT})*"
_UNBREAKABLE = re.compile(rf"( *)({_COMMAND}|{_SNIPPET}|[^ ]+)")


def cell_len(text: str) -> int:
    """The columns that it takes on a terminal."""
    if text.isascii():
        return len(text)
    from rich import cells  # only now, to keep start-up quick

    return cells.cell_len(text)


def narrowest(text: str) -> int:
    """The fewest columns that the text can be wrapped to."""
    return max((cell_len(piece) for _, piece in _UNBREAKABLE.findall(text)), default=0)


def lines_of(text: str, width: int, head_start: int = 0) -> list[str]:
    """A piece that is too wide gets a line of its own, which the terminal folds without adding a line break."""
    lines = [""]
    for gap, piece in _UNBREAKABLE.findall(text):
        room = width + head_start if len(lines) == 1 else width
        if lines[-1] and cell_len(lines[-1] + gap + piece) > room:
            lines.append(piece)
        else:
            lines[-1] += gap + piece
    return lines


def wrap(text: str, width: int | None, label: str = "", hang: int = 0) -> str:
    """Whole lines: the label and the text, continued under the text and `hang` further in. No width, no breaks."""
    text = printable(text)
    if width is None or cell_len(label + text) <= width:
        return f"{label}{text}\n"
    body = text.lstrip(" ")
    label += " " * (len(text) - len(body))
    margin = cell_len(label) + hang
    first, *others = lines_of(body, width - margin, hang)
    if cell_len(label + first) > width:
        label, first, others = label.rstrip(), "", [first, *others]
    # A wide piece gives up as much of the margin as it needs.
    lines = [label + first, *(" " * min(margin, width - cell_len(line)) + line for line in others)]
    return "".join(f"{line}\n" for line in lines if line)


def wrap_command(command: str, width: int | None, margin: str) -> str:
    """Continued with backslashes, so that a shell reads the same words."""
    program, *arguments = re.findall(_ARGUMENT, printable(command))
    lines = [margin + program]
    for argument in arguments:
        if width and cell_len(f"{lines[-1]} {argument} \\") > width:
            lines.append(f"{margin}  {argument}")
        else:
            lines[-1] += f" {argument}"
    return " \\\n".join(lines) + "\n"
