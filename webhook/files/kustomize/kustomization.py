"""A kustomization is read like any manifest, and also sets the namespace of the files below it."""

from collections.abc import Sequence

from webhook.files.kustomize.overlays import KUSTOMIZATIONS
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents
from webhook.files.sources.manifests import Manifest, ManifestSource
from webhook.kube.objects import dig


class KustomizeSource(ManifestSource):
    suffixes = (*ManifestSource.suffixes, "kustomization")

    def wants(self, file: InputFile) -> bool:
        return file.path is not None and file.path.name in KUSTOMIZATIONS and super().wants(file)

    def _matters(self, file: InputFile) -> bool:
        return True

    def _is_data(self, file: InputFile) -> bool:
        return False

    def finish(self, collected: Sequence[Contents]) -> list[str]:
        """A kustomization puts the files below it into its namespace, whose labels may ask for a mesh."""
        namespaces = {
            each.file.path.parent: namespace
            for each in collected
            if isinstance(each, Manifest) and each.file.path and self.wants(each.file) and each.documents
            if isinstance(namespace := dig(each.documents[0].data, "namespace"), str)
        }
        if not namespaces:
            return []
        for contents in collected:
            folders = contents.file.path.parents if contents.file.path else ()
            if above := [namespaces[folder] for folder in folders if folder in namespaces]:
                for resource in contents.resources:
                    resource.imposed_namespace = above[-1]
        return []
