"""Writing zone hints into EndpointSlices, so that traffic stays in its zone without overloading a server.

Kubernetes undoes hints that are patched in, but keeps those that a webhook adds to its own writes. So the hints come
from admission (`zones/admission.py`), on any replica, and every replica keeps the Services that ask for them
(`stores`).

The leader does what needs a view of the whole. `controller` counts each Service's clients, and decides which Services
fit into `zones.maxSlices`. `reconciler` records the result in an annotation on the slices. That patch calls the
webhook, which sets the hints, so the reconciler repeats it whenever they are not as planned.
"""
