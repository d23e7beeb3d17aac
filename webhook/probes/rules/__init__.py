"""The pure rules for probes, which admission, the audit and `migrate` share.

`verdict.py` collects the objections to rewriting a probe, each with a reason from `reasons.py`. If there are none,
`rewrite.py` makes the change, and keeps the original in the probe record, an annotation on the pod.
"""
