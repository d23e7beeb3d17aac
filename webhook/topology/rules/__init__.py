"""The pure rules for topology. `plan.py` says which labels and annotations a pod should have on its node.

`ownership.py` keeps it off the keys that belong to someone else. `steering.py` keeps a pod away from nodes that lack a
fact that it requires. `default_facts.py` lists the facts that need no config.
"""
