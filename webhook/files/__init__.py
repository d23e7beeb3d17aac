"""The files in a repository: manifests, kustomizations, Helm charts and Dockerfiles.

The webhook can make a probe native in a running pod, but the files still say `exec`, and the image still holds
grpc_health_probe, which the code here calls "the tool". Two commands finish the job: `migrate` rewrites the probes in
the files, and `removal` then takes the tool out of Dockerfiles. `audit.py` has the audit's rules on it.

`sources` reads the files, for these and for every other command that takes -f. `helm`, `kustomize` and `dockerfile`
each understand one kind of file. To add a kind, subclass `Source` and list it in sources/reading.py.

Only forms that are known to be safe are edited. Any other is left as it is, with a cause and a next step.
"""
