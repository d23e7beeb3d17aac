"""`podwright remove-binary`: deciding which Dockerfiles can stop installing grpc_health_probe.

uses.py collects all that still runs the tool, in the files or in a cluster, each with the image that it runs in.
builds.py works out which Dockerfile builds which image: from the command line, from build files such as Skaffold's
(declarations.py), or from their names.

plan.py puts the two together. A use holds a Dockerfile back unless it is known to run in another image. Finding no use
is not enough: a workload with the image must have been seen, and nothing unread may deploy it (deployers.py).

The edit itself comes from the `dockerfile` package. run.py applies it, and report.py says what is in the way.
"""
