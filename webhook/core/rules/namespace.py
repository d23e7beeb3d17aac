"""What the rules know about the namespace of a pod."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from webhook import names
from webhook.config import Config
from webhook.core.rules.owner_conflicts import NO_CONFLICTS, OwnerConflicts
from webhook.core.rules.scope import with_label
from webhook.kube.types import Namespace
from webhook.probes.rules.evidence import NO_EVIDENCE, Evidence
from webhook.probes.rules.listener import Surroundings
from webhook.probes.rules.reasons import Reason


@dataclass(slots=True)
class NamespaceView:
    """Everything beside the pod that podwright's change to it depends on."""

    config: Config
    namespace: Namespace
    evidence: Evidence = NO_EVIDENCE
    ipv6_primary: bool = False
    vouched: frozenset[Reason] = frozenset()  # unproven reasons that whoever runs the command answers for
    deprecated_labels: Collection[str] = ()  # that some node has in place of the current one
    owner_conflicts: OwnerConflicts = NO_CONFLICTS
    surroundings: Surroundings | None = None  # only for a probe that is to be written into a file

    def vouching(self, *reasons: Reason) -> "NamespaceView":
        return replace(self, vouched=self.vouched.union(reasons))

    def requiring_topology(self) -> "NamespaceView":
        """For a review that the API server routed by a label that our cache may not have seen yet."""
        return replace(self, namespace=with_label(self.namespace, names.TOPOLOGY, "require"))
