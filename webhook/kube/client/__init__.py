"""Requests to the API server, in raw JSON.

`Cluster` is what the rest of podwright calls. It pages through lists, and raises the types in `errors`.

It reads the kubeconfig as kubectl would, and then takes one of two routes. `direct` sends the requests itself. If the
login needs kubectl, such as for a plugin's prompt or OIDC, `via_kubectl` sends them through `kubectl proxy`.
"""
