"""Dockerfiles that install the probe tool, and the edit that removes it."""

from webhook.files.dockerfile.contents import Dockerfile
from webhook.files.dockerfile.source import DockerfileSource

__all__ = ["Dockerfile", "DockerfileSource"]
