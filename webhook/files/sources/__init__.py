"""Reading the files that a command was given.

`read_inputs` (reading.py) lists the files below each path, and hands each to the first `Source` (interface.py) that
wants it. A source gives the Kubernetes objects in the file, each with the place where it is written, and can later edit
their probes. A repository may have 20,000 files, so most are only searched for a few words and never parsed.

The result is an `Inputs` (inputs.py), which no question changes.

A line that names grpc_health_probe is a mention, and each must be accounted for (account.py). A source explains those
that it understands, such as a probe. Comments, prose and lock files run nothing. Any other counts as a use, which keeps
the binary in the image. So does a gap (problems.py): a path that could not be searched, such as an absent submodule.
The user can set either aside, with --ignore or a comment (set_aside.py).
"""
