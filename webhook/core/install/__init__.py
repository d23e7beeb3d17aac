"""Reading podwright's config, and finding its install in a cluster.

The config is a YAML file, which the chart keeps in a ConfigMap. A replica follows changes to it (`live_config.py`).
A command finds the install with whatever rights its user has, and notes what it may not read (`find.py`).

The rules judge a pod by a `NamespaceView`: the config, the namespace's labels and the probe evidence. Commands that
read files build one from those files (`views.py`) or from the cluster (`live_views.py`).
"""
