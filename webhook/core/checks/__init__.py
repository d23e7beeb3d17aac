"""What the features' checks are given to look at.

An audit rule gets one subject at a time, such as a pod (`subjects.py`). `events.py` reads what Events say about refused
pods. A check of `doctor` gets an `Examination`, which reads each part of the install when it is first asked for.
"""
