"""`make bench`, or some parts of it: `make bench ARGS="peer files"`."""

import os
import sys

from benchmarks import (
    annotated_services,
    api_server,
    charts,
    dockerfiles,
    files,
    meter,
    meter_scale,
    routing,
    routing_rate,
    routing_scale,
    scale,
    scheduling,
    tenants,
    zones,
)
from benchmarks.measure import hardware

PARTS = {
    "peer": scale.against_peer,
    "api-server": api_server.run,
    "scheduling": scheduling.run,
    "scale": scale.run,
    "files": files.run,
    "dockerfiles": dockerfiles.run,
    "charts": charts.run,
    "zones": zones.run,
    "routing-scale": routing_scale.run,
    "routing-rate": routing_rate.run,
    "meter-scale": meter_scale.run,
    "tenants": tenants.run,
    "annotated-services": annotated_services.run,
    "routing": routing.run,  # these are last, since they need root
    "meter": meter.run,
}

if unknown := set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
if len(os.sched_getaffinity(0)) < 2:
    sys.exit("the benchmarks need two cores")
print(hardware(), flush=True)
for name in sys.argv[1:] or PARTS:
    for line in PARTS[name]():
        print(line, flush=True)
