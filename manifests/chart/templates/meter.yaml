{{- if and (include "podwright.enabled" .) (.Values.meter).enabled }}
{{- include "podwright.refuseMeterWithoutPods" . }}
{{- $metadata := include "podwright.metadataWith" (dict "root" . "name" "podwright-meter") }}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podwright-meter], verbs: [get]} # the leader's address
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podwright-meter}
subjects:
  - {kind: ServiceAccount, name: podwright-meter, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: DaemonSet
{{ $metadata }}
spec:
  updateStrategy:
    rollingUpdate:
      maxSurge: 0 # a node's table has one owner, so a second meter could not start
      maxUnavailable: 10%
  selector:
    matchLabels:
      {{- include "podwright.meterSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podwright.labels" (dict "root" . "selector" (include "podwright.meterSelector" .)) | nindent 8 }}
    spec:
      serviceAccountName: podwright-meter
      hostNetwork: true
      {{- with include "podwright.imagePullSecrets" . | fromJsonArray }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $placement := dict "nodeSelector" (dict "kubernetes.io/os" "linux") "tolerations" (list (dict "operator" "Exists")) }}
      {{- $given := pick .Values.meter "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- include "podwright.overDefaults" (list $placement $given) | nindent 6 }}
      securityContext:
        runAsUser: 0 # Kubernetes gives an added capability to no other user
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: meter
          image: {{ include "podwright.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [meter]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- $resources := dict "requests" (dict "cpu" "10m" "memory" "64Mi") "limits" (dict "memory" "192Mi") }}
            {{- include "podwright.overDefaults" (list $resources .Values.meter.resources) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/podwright, readOnly: true}
      volumes:
        - name: token # tells the leader which node this is, and is of no use at the API server
          projected:
            sources:
              - serviceAccountToken: {audience: podwright.dev/meter, path: token}
{{- end }}
