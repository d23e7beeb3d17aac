"""`podwright serve`: the process that answers the API server's admission reviews. `serve.py` puts it together.

A review passes the limits in `connections.py` and reaches the route in `server.py`. `reviewer.py` parses it and picks
a handler from `handlers.py`, which calls each feature's `admission.py`. Whatever goes wrong after that, the answer
allows the request unchanged, except in a namespace that requires topology.

All reviews share one event loop, so a handler neither waits nor runs long. It reads the cluster through `reader.py`,
from caches. On a miss the reader raises, the reviewer fetches the object, and the handler runs again from the start.
`cost.py` keeps a pod that would take too long from the rules.

Every replica answers reviews. One of them holds a Lease, and runs the controllers too (`leader.py`).
"""
