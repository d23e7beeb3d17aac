"""`podwright demo`: a real Kubernetes control plane on the user's machine, with podwright installed in it.

binaries.py fetches etcd, kube-apiserver, kube-controller-manager and kube-scheduler, and control_plane.py runs them as
child processes on loopback ports. The nodes are only objects. With no kubelet no container runs, so the demo writes
the pods' status itself, and install.py runs `podwright serve` as a local process under its own ServiceAccount.

story.py applies the examples, and prints what the API server then holds. The tests use the same control plane.
"""
