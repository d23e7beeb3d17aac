"""One Service for each zone, for clients that cannot follow hints.

A Service with the annotation `podwright.dev/per-zone` is a *parent*. For each zone, the leader keeps a *child*: a
copy whose selector also has the zone label. Such a child is *pinned*. When its zone has no ready server, it *falls
back*: the zone leaves its selector, so it serves all zones.

`stores` keeps a summary of each parent, child and slice. `controller` turns their changes into one job for each zone.
`reconciler` decides what the child should be, and `writer` writes it. For a `guarded` parent, `guard` first judges
all zones together, so that a zone with too few servers falls back too.
"""
