"""Measuring the traffic between zones.

On each node, `podwright meter` (`agent`) has the kernel count bytes and new connections, by the address that was
dialled and the one that answered (`counters`). It knows nothing of Services. It keeps one TLS connection to the leader
(`protocol`), and proves with its ServiceAccount token which node it runs on (`listener`).

The leader works in rounds (`controller`). In each, it asks every meter for its new counts (`rounds`), and looks their
addresses up in the cluster's Services (`directory`). `coverage` notes the nodes that were not seen. `books` keeps a
`ledger` for each Service, which adds up its traffic and finds its ceilings.

Routing reads the result from `measurements`. For commands and the next leader, `records` stores it in each namespace.
"""
