"""Zone routing: the hints that keep a Service's traffic in its zone without overloading a server.

kube-proxy spreads a zone's connections evenly over the servers that are hinted for that zone. So the hints decide both
how much traffic crosses zones, and how much each server gets. Each zone has a ceiling: the largest share of the traffic
that may come from it. The hints must keep every server within its limit for any spread under those ceilings.

`service.py` is the model that the webhook, the leader and the commands share. `lending.py` chooses the hints,
`patches.py` puts them on a slice, and `budget.py` decides which Services get them.
"""
