"""Replacing exec probes that run grpc_health_probe with native gRPC probes.

The two are not quite the same: the tool runs inside the pod, and the kubelet dials the pod's IP from outside. So a
rewrite needs *evidence*. The leader calls each Ready server as the kubelet would (`verifier.py`), and stores the result
in a ConfigMap. Admission then rewrites the probes of later pods with the same image and settings.

If a rewritten probe never passes, that is stored too (`stalled.py`), and the next pod keeps its exec probe.
"""
