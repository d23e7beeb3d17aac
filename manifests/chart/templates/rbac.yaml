{{- if include "podwright.enabled" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "podwright.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podwright.clusterMetadata" . }}
rules:
  {{- include "podwright.clusterRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podwright.metadata" . }}
rules:
  {{- include "podwright.namespaceRules" . }}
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
{{- end }}
