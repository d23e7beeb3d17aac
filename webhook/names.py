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
AFFINITY_RECORD = "podwright.dev/original-affinity"

# Pod labels
LABELLED = "podwright.dev/labelled"
REWRITTEN = "podwright.dev/probes-rewritten"
MEND_ENV = "podwright.dev/mend-env"

# On Services
PER_ZONE = "podwright.dev/per-zone"  # an annotation
ZONE_OF = "podwright.dev/zone-of"  # a label
MANAGED_BY = "app.kubernetes.io/managed-by"

# Zone routing
ZONE_ROUTING = "podwright.dev/zone-routing"  # a label of a namespace or a Service
CLIENTS = "podwright.dev/clients"  # annotations of a Service
CLIENTS_NAMESPACE = "podwright.dev/clients-namespace"
MAX_LOAD = "podwright.dev/max-load"
CLIENTS_RECORD = "podwright.dev/clients-by-zone"  # an annotation of an EndpointSlice

# On Events
STEPPED_BACK = "SteppedBack"  # a reason
LEFT_OUT = "podwright.dev/left-out"  # an annotation of those: the parts of the change that the pods lack

# Default facts
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
ROLE = "podwright.dev/node-role"

# Node labels that Kubernetes has deprecated, with the ones that replace them
DEPRECATED = {"failure-domain.beta.kubernetes.io/zone": ZONE, "failure-domain.beta.kubernetes.io/region": REGION}

# Kubernetes itself puts these labels on every pod, from this minor version on.
COPIED_BY_KUBERNETES = frozenset({ZONE, REGION})
COPIED_FROM_MINOR = 35

RESERVED = frozenset(
    {ENABLED, PROBES, TOPOLOGY, SCALE_DOWN}
    | {TOPOLOGY_RECORD, PROBE_RECORD, AFFINITY_RECORD, OUR_COST, LABELLED, REWRITTEN, MEND_ENV}
)

# The install
INSTALL_NAME = "podwright"
SECRET = "podwright-tls"  # holds the certificate that podwright manages itself
EVIDENCE = "podwright-evidence"  # a ConfigMap
REHEARSAL = "podwright-rehearsal"  # the one pod that podwright may create, and only in a dry run
INSTALL_NAMESPACE = "podwright-system"

# The meter
METER = "podwright-meter"  # its DaemonSet, its ServiceAccount, and the ConfigMap that tells it where the leader is
METER_AUDIENCE = "podwright.dev/meter"  # of the token that it shows to the leader
TRAFFIC_RECORDS = "trafficrecords.podwright.dev"


def service_host(namespace: str) -> str:
    return f"{INSTALL_NAME}.{namespace}.svc"
