"""Taking a workload's next pod through creation, binding and update."""

from collections.abc import Iterator

from webhook.audit.doctor.rehearsal.binding import Bindings
from webhook.audit.doctor.rehearsal.creation import Creation
from webhook.audit.doctor.rehearsal.update import Updates
from webhook.audit.doctor.specimens import Specimen
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import skips_topology
from webhook.kube.client.cluster import Cluster
from webhook.reports.diagnosis import Diagnosis


class Rehearsal:
    def __init__(self, cluster: Cluster, view: NamespaceView, *, in_scope: bool, steers: bool) -> None:
        self.creation = Creation(cluster, view, in_scope=in_scope, steers=steers)
        self.bindings = Bindings(cluster, view, in_scope=in_scope)
        self.updates = Updates(cluster, view)

    def run(self, specimen: Specimen) -> Iterator[Diagnosis]:
        pod = self.creation.without_our_env(specimen.pod)
        refusals = list(self.creation.run(pod))
        yield from refusals
        if not skips_topology(specimen.pod) and not specimen.pod["spec"].get("nodeName"):
            yield from self.bindings.run(specimen)
            if not refusals and not specimen.running:
                yield from self.creation.run_as_bound(pod)
        if specimen.running:
            yield from self.updates.run(specimen.running, specimen.owner_spec)
