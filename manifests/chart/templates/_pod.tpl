{{/* global.imageRegistry takes the place of the repository's host, which is told from a path as Docker does it. */}}
{{- define "podwright.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- $registry := (.Values.global).imageRegistry -}}
{{- /* Globals are shared with other charts, which may give this one another shape. */ -}}
{{- if and $registry (kindIs "string" $registry) -}}
  {{- $repository = printf "%s/%s" (trimSuffix "/" $registry) (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "") -}}
{{- end -}}
{{ $repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* Parent charts give a name, a reference, or a list of either. What names no Secret is meant for another chart. */}}
{{- define "podwright.imagePullSecrets" -}}
{{- $references := list -}}
{{- range list (.Values.global).imagePullSecrets .Values.imagePullSecrets -}}
  {{- range kindIs "slice" . | ternary . (list .) -}}
    {{- $name := . -}}
    {{- if kindIs "map" . }}{{ $name = .name }}{{ end -}}
    {{- if and $name (kindIs "string" $name) }}{{ $references = append $references (dict "name" $name) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{ uniq $references | toJson }}
{{- end }}

{{/* Takes the defaults and the user's fields. The defaults are not in values.yaml, where --reuse-values would lose them. */}}
{{- define "podwright.overDefaults" -}}
{{- $merged := mergeOverwrite (first .) (last . | default dict) -}}
{{- range $field, $value := last . -}}
  {{- /* Helm 4 drops a null in a parent chart's values.yaml before it gets here, so "" does as well. */ -}}
  {{- if has $value (list nil "") }}{{ $_ := unset $merged $field }}{{ end -}}
{{- end -}}
{{ toYaml $merged }}
{{- end }}
