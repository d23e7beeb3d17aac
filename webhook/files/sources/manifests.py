"""Plain YAML and JSON manifests, in which a probe is edited where it was read."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from webhook.documents.elements import Document, parse
from webhook.documents.splice import Splice, apply_splices
from webhook.documents.text import FileError
from webhook.files.sources import relevance
from webhook.files.sources.edit import code_in_handler, edit_document, holds_code, sealed
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents, FileEdit, Fix, Source
from webhook.files.sources.languages import rendered_name
from webhook.files.sources.manifest_mentions import account_for_mentions
from webhook.files.sources.objects import resources_in
from webhook.files.sources.problems import obstacle
from webhook.files.sources.resource import Change

_SHARED = obstacle(
    "shared-anchor", "a YAML anchor shares it with a place that must not change", "give this probe a copy of its own"
)


@dataclass(eq=False)
class Manifest(Contents):
    documents: list[Document] = field(default_factory=list)


class ManifestSource(Source[Manifest]):
    _met_objects = False

    suffixes: ClassVar[tuple[str, ...]] = (".yaml", ".yml", ".json")

    def wants(self, file: InputFile) -> bool:
        return file.named or rendered_name(file.name).lower().endswith(self.suffixes)

    def collect(self, file: InputFile) -> Manifest | None:
        if file.named:
            return self._read(file)
        if rendered_name(file.name) != file.name:
            return self._read_template(file)
        matters = self._matters(file)
        # One manifest is read in any case, which tells a folder without probes from one without manifests.
        if not matters and (self._met_objects or not relevance.may_hold_objects(file)):
            return None
        try:
            return None if self._is_data(file) else self._read(file)
        except FileError:
            if matters and relevance.is_meant_as_a_manifest(file):
                raise
            return None

    def _read_template(self, file: InputFile) -> Manifest | None:
        """One with no template syntax, in which sed fills in a tag, is a manifest. Any other stays a use."""
        with suppress(FileError):
            if file.mentions_tool and not relevance.holds_template_syntax(file) and not self._is_data(file):
                manifest = self._read(file)
                return manifest if manifest.resources else None
        return None

    def _matters(self, file: InputFile) -> bool:
        if file.mentions_tool:
            return True
        if self.options.only_probes:
            return relevance.bears_on_probes(file)
        return relevance.may_hold_objects(file) and not relevance.only_defines_resources(file)

    def _is_data(self, file: InputFile) -> bool:
        return relevance.is_large_data(file)

    def _read(self, file: InputFile) -> Manifest:
        manifest = Manifest(file, documents=parse(file.name, file.text))
        for document in manifest.documents:
            manifest.resources += resources_in(file, document)
        if manifest.resources:
            self._met_objects = True
        if file.mentions_tool:
            account_for_mentions(manifest, manifest.documents)
        return manifest

    def fix(self, contents: Manifest, changes: list[Change]) -> Fix:
        file, fix = contents.file, Fix()
        if not changes:
            return fix
        by_document_start: dict[int, list[Change]] = defaultdict(list)
        seal, has_code = sealed(contents.documents), holds_code(file.text)
        for change in changes:
            if refusal := seal or (code_in_handler(file.text, change) if has_code else None):
                fix.refused[change] = refusal
            else:
                by_document_start[change.resource.origin.document.start].append(change)
        splices: set[Splice] = set()
        expected = []
        for document in contents.documents:
            if wanted := by_document_start[document.start]:
                edit = edit_document(file.text, document, wanted)
                fix.refused |= dict.fromkeys(set(wanted) - set(edit.changes), _SHARED)
                splices |= edit.splices
                expected.append(edit.data)
            else:
                expected.append(document.data)
        if splices:
            text = apply_splices(file.text, splices)
            if len(expected) > 1 and [document.data for document in parse(file.name, text)] != expected:
                raise FileError(file.name, None, "the edit would change more than the probes, so nothing was changed")
            fix.edits.append(FileEdit(file, text, frozenset(splices)))
        return fix
