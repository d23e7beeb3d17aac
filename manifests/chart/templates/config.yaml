{{- if include "podwright.enabled" . -}}
{{- /* What the schema cannot say. A config that `serve` refuses would stop the next replica from starting. */ -}}
{{- range $key, $fact := .Values.config.facts -}}
  {{- if and $fact.present (or $fact.from (hasKey $fact "default")) }}{{ fail (printf "config.facts.%s: present cannot be combined with from or default" $key) }}{{ end -}}
  {{- if and (not $fact.present) (ne $key "podwright.dev/node-role") (or (hasKey $fact "then") (hasKey $fact "else")) }}{{ fail (printf "config.facts.%s: then and else need present" $key) }}{{ end -}}
{{- end -}}
{{- $used := include "podwright.variables" . | fromJsonArray -}}
{{- if ne (len $used) (len (uniq $used)) }}{{ fail "config.facts: two facts use the same env variable" }}{{ end -}}
{{- if and (.Values.config.probes).replaceStalled (not (dig "verify" true .Values.config.probes)) }}{{ fail "config.probes: replaceStalled needs verify" }}{{ end -}}
{{- $labels := dig "labels" true (.Values.config.topology | default dict) -}}
{{- if and (.Values.config.zones).services (not $labels) }}{{ fail "config.zones.services needs config.topology.labels: a per-zone Service selects on the zone label" }}{{ end -}}
{{- $config := merge (include "podwright.config" . | fromJson) (dict "version" 1) -}}
apiVersion: v1
kind: ConfigMap
{{ include "podwright.metadata" . }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
{{- end }}
