{{/* The namespaces that no label brings into scope, as webhook/core/rules/scope.py has them. This one gives the whole names. */}}
{{- define "podwright.excludedNames" -}}
{{- $names := list .Release.Namespace -}}
{{- if eq .Values.config.namespaces "all" }}{{ $names = concat $names (list "kube-system" "kube-node-lease") }}{{ end -}}
{{- range .Values.config.excludeNamespaces }}{{ if not (hasSuffix "*" .) }}{{ $names = append $names . }}{{ end }}{{ end -}}
{{ uniq $names | toJson }}
{{- end }}

{{/* CEL that holds unless the request's namespace has an excluded prefix. Empty if there are no prefixes. */}}
{{- define "podwright.hasNoExcludedPrefix" -}}
{{- $prefixes := list -}}
{{- range .Values.config.excludeNamespaces }}{{ if hasSuffix "*" . }}{{ $prefixes = append $prefixes (trimSuffix "*" .) }}{{ end }}{{ end -}}
{{ with $prefixes }}!{{ toJson . }}.exists(prefix, request.namespace.startsWith(prefix)){{ end }}
{{- end }}

{{/* CEL for an admission policy, which unlike a webhook's condition can read the namespace. */}}
{{- define "podwright.namespaceIsInScope" -}}
namespaceObject.metadata.?labels[?'podwright.dev/enabled'].orValue('') {{ eq .Values.config.namespaces "all" | ternary "!= 'false'" "== 'true'" }} &&
{{- printf " %s" (include "podwright.namespaceIsNotExcluded" .) }}
{{- end }}

{{- define "podwright.namespaceIsNotExcluded" -}}
!(request.namespace in {{ include "podwright.excludedNames" . }})
{{- with include "podwright.hasNoExcludedPrefix" . }} && {{ . }}{{ end }}
{{- end }}

{{/* The key of every fact: the default ones first, as in podwright's own config. */}}
{{- define "podwright.factKeys" -}}
{{- $keys := list -}}
{{- range include "podwright.defaultFacts" . | fromJsonArray }}{{ $keys = append $keys .key }}{{ end -}}
{{ concat $keys (keys .Values.config.facts | sortAlpha) | uniq | toJson }}
{{- end }}

{{/* The names of the variables that podwright injects, in order. */}}
{{- define "podwright.variables" -}}
{{- $variables := dict -}}
{{- range include "podwright.defaultFacts" . | fromJsonArray }}{{ $_ := set $variables .key .env }}{{ end -}}
{{- range $key, $fact := .Values.config.facts -}}
  {{- if hasKey $fact "env" }}{{ $_ := set $variables $key $fact.env }}{{ end -}}
  {{- if not (dig "enabled" true $fact) }}{{ $_ := unset $variables $key }}{{ end -}}
{{- end -}}
{{- $names := list -}}
{{- range include "podwright.factKeys" . | fromJsonArray }}{{ $names = append $names (get $variables .) }}{{ end -}}
{{ compact $names | toJson }}
{{- end }}
