{{- if and (include "podwright.enabled" .) .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "podwright.metadata" . }}
spec:
  podSelector:
    matchLabels:
      {{- include "podwright.selector" . | nindent 6 }}
  policyTypes: [Ingress] # egress stays open: the verifier dials pods on any port
  ingress:
    {{- $ports := list "webhook" "metrics" }}
    {{- if (.Values.meter).enabled }}{{ $ports = append $ports "meter" }}{{ end }}
    {{- range $port := $ports }}
    - ports:
        - port: {{ $port }}
      {{- with index $.Values.networkPolicy (printf "%sFrom" $port) }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
