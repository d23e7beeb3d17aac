"""Signs that the manifests of a Dockerfile's own image were seen. Without one, finding no use proves nothing."""

import os

from webhook.removal.builds import Builds
from webhook.removal.uses import Usage


def evidence_for(dockerfile: str, builds: Builds, usage: Usage, unmatched: set[str]) -> str:
    """What was seen, or nothing. `unmatched` are the Dockerfiles that install the tool and are named like no image."""
    if not builds.named_images(dockerfile) <= usage.short_names:
        return ""
    if own := builds.images_of(dockerfile, usage.images):
        return f"a workload with the image {own[0]}"
    # A probe that fits no Dockerfile's name can speak for one folder, but not for several.
    alone = unmatched if len(set(map(os.path.dirname, unmatched))) == 1 else set()
    for image in sorted(usage.with_grpc_probes):
        if os.path.realpath(dockerfile) in (builds.possible_builders(image) or alone):
            return f"a native gRPC probe in {image or 'an image without a name'}"
    return ""
