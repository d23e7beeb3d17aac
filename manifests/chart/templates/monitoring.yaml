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
