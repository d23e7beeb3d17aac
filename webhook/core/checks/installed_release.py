"""Which release is installed, so that doctor asks of it only what that release needs and does."""

from importlib.metadata import version

from webhook.kube.objects import Object, dig, labels_of
from webhook.releases import CURRENT, Release

_WEBHOOK_OF_SECOND_0_1 = "reapply-env.podwright.dev"
# The config keys that replicas of any earlier release refuse. A section stands for all its keys.
NEW_CONFIG_KEYS = {
    Release.SECOND_0_1: (
        "excludeNamespaces",
        "skipOwners",
        "topology",
        "zones",
        "probes.replaceStalled",
        "facts.*.required",
    ),
    Release.V0_2: ("zones.routing", "zones.maxLoad", "zones.copyLabels", "zones.copyAnnotations"),
    Release.V0_3: ("zones.maxSlices",),
}


def installed_release(configuration: Object, deployment: Object | None) -> Release:
    """The manifests tell, unless someone has put this version's image into older ones."""
    image = dig(deployment, "spec", "template", "spec", "containers", 0, "image") or ""
    has_our_image = image.partition("@")[0].endswith(f":{version('podwright')}")
    labelled = labels_of(configuration).get("app.kubernetes.io/version")
    if has_our_image or labelled not in ("0.1.0", "0.2.0"):
        return CURRENT
    if labelled == "0.2.0":
        return Release.V0_2
    is_second = any(each["name"] == _WEBHOOK_OF_SECOND_0_1 for each in configuration.get("webhooks") or ())
    return Release.SECOND_0_1 if is_second else Release.FIRST_0_1


def keys_too_new(config: object, release: Release) -> list[str]:
    later = (key for since, keys in NEW_CONFIG_KEYS.items() if since > release for key in keys)
    return [key for key in later if _has(config, key.split("."))]


def _has(section: object, steps: list[str]) -> bool:
    if not steps:
        return True
    return isinstance(section, dict) and any(
        _has(value, steps[1:]) for key, value in section.items() if steps[0] in (key, "*")
    )
