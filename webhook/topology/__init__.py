"""Telling a pod where it runs.

A *fact* is one value that a pod may learn about its node, such as the zone. A new pod has no node yet, so podwright
gives it env variables that read the pod's own annotations. When the scheduler binds the pod, podwright puts the facts
on the Binding, and the API server copies them to the pod in the same write. They are there before a container starts.

Before Kubernetes 1.35, labels on a Binding are dropped. The leader adds those afterwards, and follows changes of the
node (`controller.py`). The topology record, an annotation on the pod, says which keys are podwright's to change.
"""
