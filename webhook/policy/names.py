"""The public names that podwright reads and writes. Released names never change."""

# Namespace labels. PROBES and TOPOLOGY are pod annotations too.
ENABLED = "podwright.dev/enabled"
PROBES = "podwright.dev/probes"
TOPOLOGY = "podwright.dev/topology"

# Pod annotations
SCALE_DOWN = "podwright.dev/scale-down"
OUR_COST = "podwright.dev/deletion-cost"
TOPOLOGY_RECORD = "podwright.dev/topology-record"
PROBE_RECORD = "podwright.dev/original-probes"

# Pod labels
LABELLED = "podwright.dev/labelled"
REWRITTEN = "podwright.dev/probes-rewritten"
MEND_ENV = "podwright.dev/mend-env"

# On Services
PER_ZONE = "podwright.dev/per-zone"  # an annotation
ZONE_OF = "podwright.dev/zone-of"  # a label

# Default facts
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
ROLE = "podwright.dev/node-role"

# Kubernetes itself puts these labels on every pod, from this minor version on.
COPIED_BY_KUBERNETES = frozenset({ZONE, REGION})
COPIED_FROM_MINOR = 35

RESERVED = frozenset(
    {ENABLED, PROBES, TOPOLOGY, TOPOLOGY_RECORD, PROBE_RECORD, LABELLED, REWRITTEN, MEND_ENV, SCALE_DOWN, OUR_COST}
)

# The install
INSTALL_NAME = "podwright"
EVIDENCE = "podwright-evidence"  # a ConfigMap
INSTALL_NAMESPACE = "podwright-system"
