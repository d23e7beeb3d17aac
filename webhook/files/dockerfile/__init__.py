"""Taking grpc_health_probe out of a Dockerfile, and nothing else.

`instructions.py` and `shell.py` parse the file. `trace.py` then follows the tool through the build, and gives each step
a role: it installs the tool, only handles it, or does other work. `prune.py` marks the steps that served only the tool,
and `cuts.py` deletes their text.

Only known forms are edited. If `obstacles.py` finds that the image might change in another way, the file stays whole.
"""
