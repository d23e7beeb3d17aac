"""The pure rules that span topology and probes.

`scope.py` says which namespaces and pods podwright may touch. `pod.py` makes the whole change to a new pod. That change
has parts (`parts.py`), so that podwright can leave out the one that a policy or an operator objects to.
"""
