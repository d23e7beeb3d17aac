{{/* Written by `make manifests` from the default facts in the code. Do not edit. */}}
{{- define "podwright.defaultFacts" -}}
[
  {
    "key": "topology.kubernetes.io/zone",
    "env": "K8S_NODE_ZONE"
  },
  {
    "key": "topology.kubernetes.io/region",
    "env": "K8S_NODE_REGION"
  },
  {
    "key": "podwright.dev/node-role",
    "env": "K8S_NODE_ROLE"
  }
]
{{- end }}
