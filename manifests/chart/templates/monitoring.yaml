{{- if and (include "podwright.enabled" .) .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "podwright.metadataWith" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "podwright.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if and (include "podwright.enabled" .) .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "podwright.metadataWith" (dict "root" . "labels" .Values.alerts.labels) }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if and (include "podwright.enabled" .) (.Values.dashboard).enabled }}
{{- /* Not in values.yaml, where Helm would merge it into the labels of a sidecar that looks for another. */}}
{{- $labels := .Values.dashboard.labels | default (dict "grafana_dashboard" "1") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-dashboard" "labels" $labels) }}
data:
  podwright.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
