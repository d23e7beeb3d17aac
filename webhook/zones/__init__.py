"""Keeping traffic in its zone, without overloading a server.

There are two ways. *Zone routing* (`routing/`, `admission.py`) puts hints on a Service's EndpointSlices, which tell
kube-proxy which servers each zone uses. *Per-zone Services* (`per_zone/`) give each zone a Service of its own, for
clients that ignore hints. `scale_down.py` keeps a shrinking Deployment even over the zones, which helps both.

`meter/` measures where each Service's traffic comes from, which zone routing then follows.

`report/` is the `zones` command. It uses the same model of a Service as the webhook and the leader, from `rules/`.
"""
