"""Stepping back: leaving out the part of podwright's change that would cost a workload its pods.

A policy or a later webhook may refuse a pod because of what podwright added, and Kubernetes never tells a webhook so.
The only sign is a controller that retries while no pod appears (`retries.py`). podwright then rehearses: it sends a
copy of the pod to the API server as a dry run, with and without each part of its change (`rehearser.py`).

`refusals.py` leaves out the parts that the dry runs prove to be refused. Once a real pod got in that way
(`attempt.py`), it writes an Event on the controller. Proof expires within seconds, so the whole change comes back when
the policy goes.

An operator may instead accept the pod, and then replace it because it differs from what it sent. The leader notices
that, and records it for all replicas (`owner_conflicts.py`).
"""
