"""Writing YAML and JSON that kubectl reads back as the same values."""

import json
from collections.abc import Iterable
from typing import Any

import yaml

from webhook.documents.elements import resolve


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML would leave `y` and `1e3` bare, which kubectl takes for a boolean and a number."""
    bare = resolve(text) == text and text.isprintable()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if bare else '"')


_Dumper.add_representer(str, _string)


def to_yaml(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def to_json(value: Any, *, one_line: bool = False) -> str:
    return json.dumps(value, indent=None if one_line else 2) + "\n"
