{{/* tls.caBundle, encoded. The API server stores any bytes, and then fails every call, by default in silence. */}}
{{- define "podwright.caBundle" -}}
{{- $pem := required "tls.mode=secret needs tls.caBundle" .Values.tls.caBundle | trimPrefix "\ufeff" -}}
{{- if not (regexMatch `(?m)^-----BEGIN CERTIFICATE-----\s*\n[A-Za-z0-9+/=\s]+\n-----END CERTIFICATE-----` $pem) -}}
  {{- if contains "-----BEGIN" (nospace $pem | b64dec) -}}
    {{- fail "tls.caBundle is base64-encoded already. Give the PEM itself, as with --set-file tls.caBundle=ca.crt" -}}
  {{- end -}}
  {{- fail "tls.caBundle holds no PEM certificate. Give its UTF-8 text with the line breaks, as with --set-file tls.caBundle=ca.crt" -}}
{{- end -}}
{{ b64enc $pem }}
{{- end }}

{{/*
Helm 4 applies server-side, and may not change a caBundle that the replicas or cert-manager wrote. It would find that out
last, with the replicas already changing certificates. So refuse now, and say how to free the field.
*/}}
{{- define "podwright.refuseCABundleConflict" -}}
{{- if and (eq .Values.tls.mode "secret") (semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version) -}}
  {{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "podwright" -}}
  {{- $changes := false -}}
  {{- range $live.webhooks -}}
    {{- if ne (.clientConfig.caBundle | default "") (include "podwright.caBundle" $) }}{{ $changes = true }}{{ end -}}
  {{- end -}}
  {{- $owners := list -}}
  {{- $patch := list -}}
  {{- range $index, $entry := ($live.metadata).managedFields -}}
    {{- $fields := toJson $entry.fieldsV1 -}}
    {{- /* Helm's manager goes by its program's name, so know it by a field that only an installer sets. */ -}}
    {{- if and (contains "f:caBundle" $fields) (not (contains "f:sideEffects" $fields)) -}}
      {{- $path := printf "/metadata/managedFields/%d" $index -}}
      {{- $owners = append $owners $entry.manager -}}
      {{- $patch = concat (list (dict "op" "test" "path" (print $path "/manager") "value" $entry.manager) (dict "op" "remove" "path" $path)) $patch -}}
    {{- end -}}
  {{- end -}}
  {{- if and $changes $owners -}}
    {{- $command := printf "kubectl patch mutatingwebhookconfiguration podwright --type=json -p '%s'" (toJson $patch | replace "'" "\\u0027") -}}
    {{- fail (printf "tls.mode=secret sets caBundle, but the field belongs to %s, so Helm would fail halfway. Nothing was changed. Free the field, which keeps its value, then run Helm again:\n\n  %s\n" (toJson $owners) $command) -}}
  {{- end -}}
{{- end -}}
{{- end }}
