{{/* Names are fixed: there is one install per cluster, and the CLI finds it by name. */}}
{{- define "podwright.selector" -}}
app.kubernetes.io/name: podwright
{{- end }}

{{- define "podwright.labels" -}}
{{ include "podwright.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "podwright.clusterMetadata" -}}
metadata:
  name: podwright
  labels:
    {{- include "podwright.labels" . | nindent 4 }}
{{- end }}

{{- define "podwright.metadata" -}}
metadata:
  name: podwright
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podwright.labels" . | nindent 4 }}
{{- end }}
