{{/* Where the leader listens for the meters. */}}
{{- define "podwright.meterPort" -}}
{{ (.Values.hostNetwork | ternary .Values.hostPorts .Values.ports).meter | default 10272 }}
{{- end }}

{{/* The config file. It takes its meter section from the chart's values. */}}
{{- define "podwright.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if (.Values.meter).enabled -}}
  {{- $port := dict "port" (include "podwright.meterPort" . | int) -}}
  {{- $_ := set $config "meter" (merge $port (pick .Values.meter "enabled" "windowSeconds" "serviceMetrics")) -}}
{{- end -}}
{{ toJson $config }}
{{- end }}

{{/* Pod Security would accept the DaemonSet and then refuse each of its pods, which Helm does not show. */}}
{{- define "podwright.refuseMeterWithoutPods" -}}
{{- $label := "pod-security.kubernetes.io/enforce" -}}
{{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" $label "privileged" -}}
{{- if ne $level "privileged" -}}
  {{- $command := printf "kubectl label namespace %s %s=privileged --overwrite" .Release.Namespace $label -}}
  {{- fail (printf "The meter needs the host's network and NET_ADMIN, but %s enforces the Pod Security level %s. Nothing was changed. Allow them, then run Helm again:\n\n  %s\n" .Release.Namespace $level $command) -}}
{{- end -}}
{{- end }}
