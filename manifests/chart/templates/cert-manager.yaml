{{- if and (include "podwright.enabled" .) (eq .Values.tls.mode "cert-manager") }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podwright.metadata" . }}
spec:
  secretName: podwright-serving
  dnsNames: [podwright.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "name" "podwright") | toYaml | nindent 4 }}
{{- if not .Values.tls.issuerRef }}
---
# A long-lived CA in between keeps caBundle the same when the serving certificate renews.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podwright.metadata" . }}
spec:
  ca: {secretName: podwright-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-ca") }}
spec:
  isCA: true
  commonName: podwright CA
  secretName: podwright-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: podwright-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-self-signed") }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
