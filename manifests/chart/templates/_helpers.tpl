{{/* `helm upgrade --reuse-values` brings an earlier chart's defaults, so a value that is newer than those may be absent. */}}

{{/* Every template asks, so that `enabled: false` also works without a parent chart's condition. */}}
{{- define "podwright.enabled" -}}
{{ if ne (toString .Values.enabled) "false" }}true{{ end }}
{{- end }}

{{/* Names are fixed: there is one install per cluster, and the CLI finds it by name. */}}
{{- define "podwright.selector" -}}
app.kubernetes.io/name: podwright
{{- end }}

{{/* Another name, so that nothing takes a meter for a replica. */}}
{{- define "podwright.meterSelector" -}}
app.kubernetes.io/name: podwright-meter
{{- end }}

{{/* Takes `root` and, optionally, `selector` and `labels`. The labels win over commonLabels, and the chart's own over both. */}}
{{- define "podwright.labels" -}}
{{- $given := mergeOverwrite (dict) (.root.Values.commonLabels | default dict) (.labels | default dict) -}}
{{ .selector | default (include "podwright.selector" .) }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
{{- with omit $given "app.kubernetes.io/name" "app.kubernetes.io/version" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes `root` and, optionally, `name`, `labels` and `clusterScoped`. */}}
{{- define "podwright.metadataWith" -}}
metadata:
  name: {{ .name | default "podwright" }}
  {{- if not .clusterScoped }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "podwright.labels" . | nindent 4 }}
{{- end }}

{{- define "podwright.metadata" -}}
{{ include "podwright.metadataWith" (dict "root" .) }}
{{- end }}

{{- define "podwright.clusterMetadata" -}}
{{ include "podwright.metadataWith" (dict "root" . "clusterScoped" true) }}
{{- end }}
