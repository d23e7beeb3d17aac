"""Signs that the manifests of a Dockerfile's own image were seen. Without one, finding no use proves nothing."""

from webhook.removal.builds import Builds
from webhook.removal.uses import Usage


def evidence_for(dockerfile: str, builds: Builds, usage: Usage) -> str:
    """What was seen, or nothing."""
    own = builds.images_of(dockerfile, usage.images)
    if named := builds.named_images(dockerfile):
        if not named <= usage.short_names:
            return ""
    elif not own:
        # The probe of an image that another Dockerfile builds says nothing about this one.
        probed = sorted(image for image in usage.with_grpc_probes if not builds.builders(image))
        return f"a native gRPC probe in {probed[0] or 'an image without a name'}" if probed else ""
    return f"a workload with the image {own[0]}"
