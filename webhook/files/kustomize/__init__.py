"""What kustomize, Flux and Argo CD do to a manifest on its way to the cluster.

If a base's probe becomes native while an overlay still patches its `exec`, the result has two handlers, and the API
server refuses it. So before a probe is edited, overlays.py finds every patch in the repository that may reach it, and
patches.py tells whether that patch changes anything that the verdict depends on. If it may, the probe is left alone.

kustomize itself is never run. Overlays also rename images, which matters to `remove-binary`, and set namespaces.
"""
