"""kustomize. It sets the namespace of other files, and a probe that it assembles from several is left alone."""

from collections.abc import Sequence

from webhook.files.kustomize.overlays import KUSTOMIZATIONS, Overlays
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents, SourceOptions
from webhook.files.sources.manifests import Manifest, ManifestSource
from webhook.files.sources.resource import Change, Renaming, Resource
from webhook.kube.objects import dig
from webhook.probes.rules.verdict import Verdict


class KustomizeSource(ManifestSource):
    def __init__(self, options: SourceOptions) -> None:
        super().__init__(options)
        self._overlays = Overlays(options.listings)

    def wants(self, file: InputFile) -> bool:
        return file.path is not None and file.path.name in KUSTOMIZATIONS and super().wants(file)

    def _matters(self, file: InputFile) -> bool:
        return True

    def _is_data(self, file: InputFile) -> bool:
        return False

    def amend(self, collected: Sequence[Contents]) -> None:
        """A kustomization puts the files below it into its namespace, whose labels may ask for a mesh."""
        namespaces = {
            each.file.path.parent: namespace
            for each in collected
            if isinstance(each, Manifest) and each.file.path and self.wants(each.file) and each.documents
            if isinstance(namespace := dig(each.documents[0].data, "namespace"), str)
        }
        if not namespaces:
            return
        for contents in collected:
            folders = contents.file.path.parents if contents.file.path else ()
            if above := [namespaces[folder] for folder in folders if folder in namespaces]:
                for resource in contents.resources:
                    resource.imposed_namespace = above[-1]

    def obstacle(self, change: Change, verdict: Verdict) -> str:
        return self._overlays.obstacle(change.resource.origin.file.path, change.resource, change.path, verdict)

    def renamings(self, resource: Resource, image: str) -> list[Renaming]:
        return self._overlays.renamings(resource.origin.file.path, image)
