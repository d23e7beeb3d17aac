{{/*
Helm 4 applies server-side, and may not change a caBundle that the replicas or cert-manager wrote. It would find that out
last, with the replicas already changing certificates. So refuse now, and say how to free the field.
*/}}
{{- define "podwright.refuseCABundleConflict" -}}
{{- if and (eq .Values.tls.mode "secret") (semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version) -}}
  {{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "podwright" -}}
  {{- $changes := false -}}
  {{- range $live.webhooks -}}
    {{- if ne (.clientConfig.caBundle | default "") (b64enc $.Values.tls.caBundle) }}{{ $changes = true }}{{ end -}}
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
