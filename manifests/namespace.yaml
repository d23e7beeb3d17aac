apiVersion: v1
kind: Namespace
metadata:
  name: podwright-system
  labels:
    pod-security.kubernetes.io/enforce: restricted # the meter needs privileged
