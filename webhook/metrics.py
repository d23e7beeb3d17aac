"""Every metric. Label values come from the code, the config or the cluster's objects, never from a request."""

from collections import defaultdict

from prometheus_client import Counter, Gauge, Histogram, generate_latest

REVIEWS = Counter("podwright_reviews", "Admission reviews answered.", ["kind", "result"])
LATENCY = Histogram(
    "podwright_review_duration_seconds",
    "Time from a review's last byte to its answer.",
    ["kind"],
    buckets=(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 2.5),
)
FACTS = Counter("podwright_facts", "Facts written to pods, or missing.", ["fact", "result", "source"])
PROBES = Counter("podwright_probes", "Exec probes judged at admission.", ["reason"])
ERRORS = Counter("podwright_errors", "Errors that podwright survived.", ["stage"])
LOOKUPS = Counter("podwright_lookups", "API requests after a cache miss.", ["resource", "result"])
CACHE_AGE = Gauge("podwright_cache_age_seconds", "Time since a watch last heard from the API server.", ["resource"])
LEADER = Gauge("podwright_leader", "1 on the replica that runs the controllers.")
CONFIG_HASH = Gauge("podwright_config_hash", "A hash of the config in use, which doctor compares with the stored one.")
CERTIFICATE_EXPIRY = Gauge("podwright_certificate_expiry_timestamp_seconds", "When the served certificate expires.")
VERIFICATIONS = Counter("podwright_verifications", "Health checks that the verifier made.", ["result"])
STALLED_PROBES = Counter("podwright_stalled_probes", "Rewritten probes that used up their budget and never passed.")
REPLACED_PODS = Counter("podwright_replaced_pods", "Stalled pods that were deleted for their controller to replace.")
REFUSED_PODS = Counter("podwright_refused_pods", "Controllers whose pods got in only once podwright stepped back.")
REHEARSALS = Counter("podwright_rehearsals", "Pods that were dry-run, to learn if our change is refused.", ["result"])
REFUSED_PATCHES = Counter("podwright_refused_patches", "Label patches that a policy refused.")
FIGHTS = Counter("podwright_fights", "Pods left alone because something keeps undoing their metadata.")
ZONE_FALLBACKS = Counter("podwright_zone_fallbacks", "Times that a per-zone Service began to serve all zones.")
ZONES_IN_FALLBACK = Gauge("podwright_zones_in_fallback", "Per-zone Services that serve all zones now.")
ROUTED_SERVICES = Gauge("podwright_routed_services", "Services with guarded zone routing, by state.", ["state"])
ROUTING_CROSS_ZONE = Gauge("podwright_routing_cross_zone_ratio", "The mean cross-zone share of the guarded Services.")
ROUTING_BUSIEST = Gauge("podwright_routing_busiest_load_ratio", "The busiest guarded server's load over an even share.")
ROUTING_WRITES = Counter("podwright_routing_writes", "EndpointSlices that the leader touched, by result.", ["result"])
ZONE_BYTES = Counter("podwright_zone_bytes", "Bytes that the meters counted.", ["client_zone", "server_zone", "route"])
ZONE_CONNECTIONS = Counter(
    "podwright_zone_connections", "New connections that the meters counted.", ["client_zone", "server_zone", "route"]
)
SERVICE_BYTES = Counter(
    "podwright_service_bytes",
    "Bytes that the meters counted for one Service, with meter.serviceMetrics.",
    ["namespace", "service", "client_zone", "server_zone"],
)
METER_NODES = Gauge("podwright_meter_nodes", "Nodes by how well their traffic is seen.", ["zone", "state"])
METER_LOGINS = Counter("podwright_meter_logins", "Connections to the meters' port, by result.", ["result"])
DELETION_COSTS = Counter("podwright_deletion_cost_writes", "Deletion costs written for an even scale-down.")
QUEUE_DEPTH = Gauge("podwright_queue_depth", "Jobs that wait in a queue, whether due or not.", ["queue"])
QUEUE_RETRIES = Counter("podwright_queue_retries", "Failed jobs that were queued again.", ["queue"])
CONNECTIONS_DROPPED = Counter("podwright_connections_dropped", "Connections closed to stay within a limit.", ["limit"])

# A series that first appears at 1 is invisible to increase().
_STAGES = "review watch lease config tls labels sweep verify stalled replace evidence reports supervisor"
_STAGES += " zone-services routing relist scale-down rehearsal events frozen-pods owner-conflicts meter"
for _stage in _STAGES.split():
    ERRORS.labels(_stage)

# What the event loop has counted since the last scrape, by counter and label values. No other thread may touch it:
# it is here to spare the path that every pod waits on the locks of `labels()` and `inc()`.
TALLY: defaultdict[tuple[Counter, *tuple[str, ...]], int] = defaultdict(int)


def scrape() -> bytes:
    while TALLY:
        (metric, *labels), count = TALLY.popitem()
        metric.labels(*labels).inc(count)
    return generate_latest()
