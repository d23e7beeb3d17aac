"""What the features share.

Every replica of `serve` holds one `ClusterView`: the config, and watched copies of nodes, namespaces, unscheduled
pods and the evidence ConfigMap. Admission reads it, so that most reviews need no request. `trim` decides what is kept
of each object. The view also owns the informers of Services and EndpointSlices, which watch only while a feature uses
them.

The replica that holds the Lease runs each feature's `Controller`. Bound pods are never cached: the `PodFeed` offers
each to the controllers when it changes, and again in periodic sweeps.

`rules/` decides which pods are in scope and what happens to them. `rehearsal/` tries a change as a dry run.
`install/` finds an install and its config from outside, and `checks/` holds what the checks of `audit` and `doctor`
build on.
"""
