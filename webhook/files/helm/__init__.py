"""Migrating the probes of a Helm chart. podwright never evaluates a template: real Helm renders a copy (`render.py`).

A *site* is a place in a template or a values file that names the tool. `exploration.py` renders the chart with varied
values, called *scenarios*, to see each probe that a site can give. `candidates.py` proposes edits for the site.

An edit is kept only if `proof.py` finds that, in every scenario, it changes nothing but the probe.
"""
