"""`preview`: a pod as it would be once podwright has admitted it and it is bound to a node.

`run` finds the pod templates and the node. `simulate` passes each template through the webhook's own rules, and sends
nothing to the cluster. `output` prints the result, and says why anything stayed as it was.
"""
