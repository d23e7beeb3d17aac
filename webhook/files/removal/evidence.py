"""Signs that the manifests of a Dockerfile's own image were seen. Without one, finding no use proves nothing."""

import os

from webhook.files.removal.builds import Builds
from webhook.files.removal.uses import Usage


def evidence_for(dockerfile: str, builds: Builds, usage: Usage) -> str:
    """What was seen, or nothing."""
    if not builds.named_images(dockerfile) <= usage.short_names:
        return ""
    if own := builds.images_of(dockerfile, usage.images):
        return f"a workload with the image {own[0]}"
    for image in sorted(usage.with_grpc_probes):
        if os.path.realpath(dockerfile) in builds.possible_builders(image):
            return f"a native gRPC probe in {image}"
    return ""
