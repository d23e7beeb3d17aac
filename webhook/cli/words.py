"""Giving a command's flags back to the user, in the commands that it suggests."""

from collections.abc import Mapping, Sequence


def flags(values: Mapping[str, Sequence[object] | None]) -> list[str]:
    return [word for flag, given in values.items() for value in given or () if value for word in (flag, str(value))]
