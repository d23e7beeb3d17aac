"""Helm outside a chart: its output points back to the templates, and a stray template is no broken manifest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents
from webhook.files.sources.manifests import Manifest, ManifestSource
from webhook.files.sources.objects import METADATA, mistakes
from webhook.files.sources.problems import Gap
from webhook.files.sources.resource import Change, Location, Origin, Resource
from webhook.kube.objects import FieldPath, dig
from webhook.reports.problem import NextStep

_ACTION = re.compile(r"\{\{-?\s*(?:\$?\.(?:Values|Release|Chart|Capabilities|Files)\b|(?:include|toYaml|tpl) )")
_SOURCE_COMMENT = re.compile(r"^# Source: (.*\S)", re.MULTILINE)
_TEMPLATE_ANNOTATION = "postrenderer.helm.sh/postrender-filename"
_UNRENDERED = Gap(
    code="stray-template",
    cause="skipped, since it is an unrendered template in no chart",
    next_step=NextStep("name its chart, or pipe `helm template` into -f -"),
)
_MIGRATE_THE_CHART = "to change the template itself, run `podwright migrate --write` on the chart's folder"


@dataclass(frozen=True, eq=False)
class RenderedOrigin(Origin):
    """Helm's output, where an edit lasts only until the next render."""

    template: str

    def link(self, path: FieldPath) -> Location:
        # Nothing can open a pipe, and rendering has lost the template's lines.
        return self.locate(path) if self.file.path else Location(self.template, 1)

    def place(self, path: FieldPath) -> str:
        return super().place(path) if self.file.path else self.template

    def cite(self, message: str) -> str:
        return f"{message} (from {self.template})"

    def advice(self, change: Change) -> str:
        return _MIGRATE_THE_CHART

    def instructions(self, change: Change) -> list[str]:
        return [_MIGRATE_THE_CHART]


class HelmOutputSource(ManifestSource):
    def collect(self, file: InputFile) -> Manifest | None:
        if not file.named or "{{" not in file.text:
            return None
        try:
            return super().collect(file)  # braces may as well be text in a plain manifest
        except FileError as error:
            if _fails_as_a_template(file.text, error):
                return Manifest(file, skipped=replace(_UNRENDERED, subject=file.name))
            raise

    def finish(self, collected: Sequence[Contents]) -> list[str]:
        for manifest in (each for each in collected if isinstance(each, Manifest)):
            for resource in manifest.resources:
                if template := _template_of(resource):
                    read = resource.origin
                    resource.origin = RenderedOrigin(read.file, read.document, read.path, template)
        return []


def _fails_as_a_template(text: str, error: FileError) -> bool:
    if _SOURCE_COMMENT.search(text):
        return False
    at_fault = text.splitlines()[(error.line or 1) - 1 :][:1]
    return bool(_ACTION.search(text)) or any(re.search(r"\{\{.*\}\}", line) for line in at_fault)


def _template_of(resource: Resource) -> str:
    """`helm template` names it in a comment, and a post-renderer gets it in an annotation."""
    document = resource.origin.document
    if comment := _SOURCE_COMMENT.search(resource.origin.file.text, document.start, document.root.start):
        return comment[1]
    if resource.templates and not any(mistakes(resource.data, METADATA, ())):
        return str(dig(resource.data, "metadata", "annotations", _TEMPLATE_ANNOTATION) or "")
    return ""
