"""`podwright zones`: how much of each Service's traffic crosses zones, today and with guarded routing.

Guarded routing is podwright writing a Service's EndpointSlice hints, so that traffic stays in its zone as far as no
server gets more than a set multiple of an even share. A *server* is an endpoint, and a *client* is a pod that calls it.

reader.py lists Services, slices and nodes. For each Service, traffic.py asks the webhook's own rules which hints it
would get, and estimate.py works out where kube-proxy would then send connections. steps.py
adds the commands that would guard the Service, and advice.py the remarks. The result is a `Reading` (model.py), which
formats.py prints as a table or as JSON, and page.py as HTML.

Where the meter has counted a Service's traffic (measurement.py), savings.py puts shares of those bytes in the place of
the estimates. bill.py adds the Services up, and unseen.py finds what is missing from the sum.

With `--emit-services`, emit.py prints one Service for each zone instead.
"""
