"""`podwright doctor`: does the install work, and does it harm any workload?

A check is a function that takes an `Examination`, which reads the install with the user's own rights, and returns or
yields a `Diagnosis`: a grade, a cause and a next step. The checks of podwright's own objects are here. Each feature
lists its checks in `CHECKS` of its own `doctor` module, and `run.py` puts those lists in order.

doctor changes nothing. Where reading cannot tell, it sends the API server a dry run. A rehearsal is a series of them:
it takes the pod that a workload would create next through creation, binding and update, to find a policy that refuses
only podwright's changes.
"""
