{{/* global.imageRegistry takes the place of the repository's host, which is told from a path as Docker does it. */}}
{{- define "podwright.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- with (.Values.global).imageRegistry -}}
  {{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "") -}}
{{- end -}}
{{ $repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* Parent charts give these as names or as references. */}}
{{- define "podwright.imagePullSecrets" -}}
{{- $references := list -}}
{{- range concat ((.Values.global).imagePullSecrets | default list) (.Values.imagePullSecrets | default list) -}}
  {{- $references = append $references (kindIs "string" . | ternary (dict "name" .) .) -}}
{{- end -}}
{{ uniq $references | toJson }}
{{- end }}

{{/* Takes the defaults and the user's fields. The defaults are not in values.yaml, where --reuse-values would lose them. */}}
{{- define "podwright.securityContext" -}}
{{- $context := mergeOverwrite (first .) (last . | default dict) -}}
{{- range $field, $value := last . -}}
  {{- /* Helm 4 drops a null in a parent chart's values.yaml before it gets here, so "" does as well. */ -}}
  {{- if has $value (list nil "") }}{{ $_ := unset $context $field }}{{ end -}}
{{- end -}}
{{ toYaml $context }}
{{- end }}
