apiVersion: v1
kind: ConfigMap
{{ include "podwright.metadata" . }}
data:
  config.yaml: |
    {{- merge (deepCopy .Values.config) (dict "version" 1) | toYaml | nindent 4 }}
