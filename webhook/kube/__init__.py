"""Kubernetes itself, with none of podwright's features.

Objects stay plain dicts. `objects`, `workloads`, `selectors`, `placement` and `patch` read and change them without any
I/O, and `client/` sends the requests.

A controller is built as in client-go. A `Watch` lists a kind and then follows its events. An `Informer` shares one
watch among several `Store`s, each of which keeps only the fields that it needs. A subscriber to a store adds a job to a
`WorkQueue`, where namespaces take turns, so that a busy one cannot hold up the rest.

Whatever needs a thread is a `Task`, and constructing one starts nothing. A `Supervisor` starts tasks, restarts those
that die, and stops them. A `Switch` runs tasks while a condition holds, such as holding the Lease (`election`).
"""
