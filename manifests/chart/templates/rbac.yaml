{{- $selfManaged := eq .Values.tls.mode "self-managed" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "podwright.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podwright.clusterMetadata" . }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podwright]
    verbs: [get, patch]
  {{- end }}
  {{- if .Values.config.reports.publishEveryMinutes }}
  - apiGroups: [""]
    resources: [services, replicationcontrollers]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    verbs: [list, create, update, delete]
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [list, create, update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podwright.metadata" . }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podwright]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright-evidence]
    verbs: [get, list, watch, create, patch]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podwright-tls]
    verbs: [get, create, patch]
  {{- end }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include (eq $kind "Role" | ternary "podwright.metadata" "podwright.clusterMetadata") $ }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: podwright
subjects:
  - kind: ServiceAccount
    name: podwright
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
