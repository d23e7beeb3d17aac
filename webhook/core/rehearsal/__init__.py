"""Rehearsing: asking the API server, by dry runs, whether it accepts a pod with podwright's change.

A dry run passes through all of admission, podwright's own webhook included, and stores nothing. The pod that is sent
is a copy with a fixed name, and the request says which parts the webhook should leave out (`stand_in.py`).

`proof.py` tries the parts in turn, to find the least that must go. `causes.py` tells podwright's own refusals from
those of a policy, and gives the cure. The webhook rehearses in order to step back, and `doctor` in order to explain.
"""
