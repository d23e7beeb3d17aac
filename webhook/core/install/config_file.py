"""Reading the config file, with errors that name the key and its line."""

import difflib
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from webhook.config import Config, Fact, Probes, Reports, Topology, Zones
from webhook.documents.elements import Element, parse
from webhook.documents.text import FileError, decode, read_bytes

_SECTIONS: dict[str, type[BaseModel]] = {
    "facts": Fact,
    "topology": Topology,
    "probes": Probes,
    "reports": Reports,
    "zones": Zones,
}


def load_config(file: Path | None) -> Config:
    return parse_config(str(file), read_config(file))


def read_config(file: Path | None, *, reloading: bool = False) -> str:
    if file is None:
        return ""
    text, _ = decode(str(file), read_bytes(file))
    if reloading and not text and not file.is_symlink():
        raise FileError(str(file), None, "is empty, as it is halfway through a write")
    return text


@lru_cache(maxsize=1)
def parse_config(name: str, text: str) -> Config:
    documents = [document for document in parse(name, text) if document.data is not None]
    if not documents:
        return Config()
    if len(documents) > 1:
        raise FileError(
            name, documents[1].root.line, "a second document starts here, but the config must be one document"
        )
    root = documents[0].root
    if not isinstance(root.value, dict):
        raise FileError(name, root.line, "the config must be a mapping of keys to values")
    _refuse_contradictions(name, root)
    try:
        return Config.model_validate(root.value)
    except ValidationError as error:
        problem = error.errors()[0]
        path = tuple(step for step in problem["loc"] if step != "[key]")
        raise FileError(name, root.follow(path).line, f"{'.'.join(map(str, path))}: {_explain(problem)}") from error


def _refuse_contradictions(name: str, element: Element) -> None:
    seen: dict[Any, Any] = {}
    for key, value in element.entries:
        if not key.merges and seen.setdefault(key.value, value.value) != value.value:
            raise FileError(name, key.line, f"{key.value} is set twice, to different values")
        _refuse_contradictions(name, value)


def _explain(problem: Any) -> str:
    if problem["type"] == "extra_forbidden":
        *parents, key = problem["loc"]
        section = _SECTIONS[parents[0]] if parents else Config
        known = [field.alias or name for name, field in section.model_fields.items()]
        close = difflib.get_close_matches(key, known, 1)
        return f"unknown key; did you mean {close[0]}?" if close else f"unknown key; use {', '.join(known)}"
    if problem["type"] == "string_type" and isinstance(problem["input"], int | float):
        return "must be a string, so put it in quotes"
    if isinstance(problem["input"], str) and (
        problem["type"] in ("bool_type", "int_type") or problem["loc"] == ("version",)
    ):
        return f"{str(problem['msg']).replace('Input should', 'must')}, without quotes"
    if problem["type"] in ("model_type", "dict_type"):
        return "must be a mapping of keys to values"
    return str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "must")
