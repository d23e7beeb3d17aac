"""The errors that reach a person as one line, and the escaping that keeps their text harmless."""


class UserError(Exception):
    """Something the user can mend. The message names the cause."""


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
