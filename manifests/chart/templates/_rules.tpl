{{/* Written by `make manifests` from the permissions that the code declares. Do not edit. */}}
{{- define "podwright.clusterRules" }}
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  {{- if (.Values.config.zones).routing }}
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  {{- end }}
  {{- if (.Values.config.zones).routing }}
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch, get, patch]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if eq .Values.tls.mode "self-managed" }}
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podwright]
    verbs: [get, patch]
  {{- end }}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  {{- if (.Values.config.probes).replaceStalled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
  {{- if (.Values.config.zones).services }}
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
  {{- if (.Values.config.zones).services }}
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- end }}
  {{- if (.Values.meter).enabled }}
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  {{- end }}
  {{- if (.Values.meter).enabled }}
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- end }}
  {{- if (.Values.meter).enabled }}
  - apiGroups: ["authentication.k8s.io"]
    resources: [tokenreviews]
    verbs: [create]
  {{- end }}
  {{- if (.Values.meter).enabled }}
  - apiGroups: ["podwright.dev"]
    resources: [trafficrecords]
    resourceNames: [podwright]
    verbs: [list, create, patch]
  {{- end }}
  {{- if (.Values.config.reports).publishEveryMinutes }}
  - apiGroups: [""]
    resources: [services, replicationcontrollers, events]
    verbs: [list]
  {{- end }}
  {{- if (.Values.config.reports).publishEveryMinutes }}
  - apiGroups: ["apps"]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  {{- end }}
  {{- if (.Values.config.reports).publishEveryMinutes }}
  - apiGroups: ["batch"]
    resources: [jobs, cronjobs]
    verbs: [list]
  {{- end }}
  {{- if and ((.Values.config.reports).publishEveryMinutes) (eq (toString (.Values.config.topology).labels) "false") }}
  - apiGroups: ["networking.k8s.io"]
    resources: [networkpolicies]
    verbs: [list]
  {{- end }}
  {{- if and ((.Values.config.reports).publishEveryMinutes) (eq (toString (.Values.config.topology).labels) "false") }}
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [list]
  {{- end }}
  {{- if (.Values.config.reports).publishEveryMinutes }}
  - apiGroups: ["wgpolicyk8s.io"]
    resources: [policyreports, clusterpolicyreports]
    verbs: [list, create, update, delete]
  {{- end }}
  {{- if (.Values.config.reports).publishEveryMinutes }}
  - apiGroups: ["openreports.io"]
    resources: [reports, clusterreports]
    verbs: [list, create, update, delete]
  {{- end }}
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [podwright-rehearsal]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods/binding]
    resourceNames: [podwright-rehearsal]
    verbs: [create]
  - apiGroups: ["apps"]
    resources: [statefulsets, daemonsets, replicasets]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get]
{{- end }}
{{- define "podwright.namespaceRules" }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright]
    verbs: [get]
  {{- if eq .Values.tls.mode "self-managed" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podwright-tls]
    verbs: [get, create, patch]
  {{- end }}
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    resourceNames: [podwright]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright-evidence]
    verbs: [get, list, watch, create, patch]
  {{- if (.Values.meter).enabled }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright-meter]
    verbs: [create, patch]
  {{- end }}
{{- end }}
