"""`podwright migrate`: replacing exec probes with native gRPC probes in files.

migration.py judges each probe by the same rules as the webhook. It then looks for an obstacle that only files have,
such as an overlay that patches the probe. The source that read the file makes the remaining changes, and proves that
its edit changes nothing else.

run.py prints the edits as a diff or writes them, and lists what still needs the binary.
"""
