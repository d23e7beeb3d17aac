"""Edited values have to pass the chart's values.schema.json, which the other renders leave out."""

import json
import re
from typing import Any

from webhook.documents.text import FileError
from webhook.files.helm.chart import ChartFile
from webhook.files.helm.render import Edits, Renderer, Scenario, leaves


def schema_fault(renderer: Renderer, schemas: list[ChartFile], edits: Edits) -> str:
    """What Helm newly objects to. A chart may well fail its schema already, for values that a user has to give."""
    edited = [each for each in edits if each.is_values]
    if not schemas or not edited:
        return ""
    texts = {}
    for each in schemas:
        if (schema := _self_contained(each)) is None:
            return f"{each.file.name} cannot be checked, since it refers to other files or is not JSON"
        texts[each.place] = json.dumps(schema)
    for values in edited:
        scenario = Scenario(None if values.name == "values.yaml" else values)
        before, after = (renderer.complaints(scenario, each, texts) for each in ({}, edits))
        if new := [each for each in after if each not in before and each.strip()]:
            return f"values.schema.json has to allow grpc in place of exec first (Helm says: {new[-1][:200]})"
    return ""


def _self_contained(file: ChartFile) -> Any:
    """None for a schema that would make Helm fetch something."""
    try:
        schema = json.loads(file.file.text)
    except (ValueError, FileError):
        return None
    for path, value in leaves(schema):
        if path[-1:] in (("$ref",), ("$dynamicRef",), ("$recursiveRef",)) and not str(value).startswith("#"):
            return None
        if path[-1:] == ("$schema",) and not re.fullmatch(r"https?://json-schema\.org/[\w/-]*schema#?", str(value)):
            return None
    return schema
