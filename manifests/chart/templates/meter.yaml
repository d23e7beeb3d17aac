{{- if and (include "podwright.enabled" .) (.Values.meter).enabled }}
{{- $metadata := include "podwright.metadataWith" (dict "root" . "name" "podwright-meter") }}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podwright-meter], verbs: [get]} # the leader's address
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podwright-meter}
subjects:
  - {kind: ServiceAccount, name: podwright-meter, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
