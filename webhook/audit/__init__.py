"""The commands that only look: `audit`, `doctor` and `preview`.

`audit` reads manifests (`from_files`) or a cluster (`from_cluster`), and gives each pod, template, Service and node to
the rules that look at its type. The rules belong to the features, and `rules` gathers them. They call the same pure
functions as the webhook, so a finding says what admission would really do.

A cluster may have more pods than fit in memory. So pods stream past once, and what the rules say about the replicas
of a workload is merged into one finding with a count (`grouping`).

The result is a `Report`. `formats` prints it, `publish` stores it in the cluster, and `next_steps` picks the few
things to do first.
"""
