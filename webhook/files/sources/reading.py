"""Every kind of source. A file goes to the first that takes it."""

from typing import Any

from webhook.files.dockerfile.source import DockerfileSource
from webhook.files.helm.piped import HelmOutputSource
from webhook.files.helm.source import ChartSource
from webhook.files.kustomize import kustomization as kustomize
from webhook.files.sources import manifests
from webhook.files.sources.interface import Source

SOURCES: tuple[type[Source[Any]], ...] = (
    DockerfileSource,
    ChartSource,
    HelmOutputSource,
    kustomize.KustomizeSource,
    manifests.ManifestSource,
)
