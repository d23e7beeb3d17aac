{{- if include "podwright.enabled" . -}}
{{- $ports := .Values.hostNetwork | ternary .Values.hostPorts .Values.ports -}}
{{- $selfManaged := eq .Values.tls.mode "self-managed" -}}
{{- $variables := list "POD_NAME" -}}
{{- if (.Values.meter).enabled }}{{ $variables = append $variables "POD_IP" }}{{ end -}}
{{- range .Values.extraEnv -}}
  {{- /* Server-side apply would refuse it, but only after the objects before this one. */ -}}
  {{- if has .name $variables }}{{ fail (printf "extraEnv: %s is set already" .name) }}{{ end -}}
  {{- $variables = append $variables .name -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "podwright.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "podwright.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podwright.labels" (dict "root" . "labels" .Values.podLabels) | nindent 8 }}
      annotations:
        {{- /* A new config rolls the replicas, which gives `helm upgrade --wait` something to wait for. */}}
        {{- $checksum := dict "checksum/podwright-config" (include "podwright.config" . | sha256sum) }}
        {{- merge $checksum (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: podwright
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      {{- with include "podwright.imagePullSecrets" . | fromJsonArray }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "priorityClassName" "hostNetwork" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "podwright.selector" $ | nindent 14 }}
        {{- end }}
      securityContext:
        {{- $podDefaults := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- include "podwright.overDefaults" (list $podDefaults .Values.podSecurityContext) | nindent 8 }}
      containers:
        - name: podwright
          image: {{ include "podwright.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/podwright/config/config.yaml
            - --port={{ $ports.webhook }}
            - --metrics-port={{ $ports.metrics }}
            - --drain-seconds={{ .Values.drainSeconds }}
            - {{ $selfManaged | ternary "--self-managed-tls" "--cert-dir=/etc/podwright/tls" }}
            {{- if .Values.tls.clientCA.configMapName }}
            - --client-ca=/etc/podwright/client-ca/ca.crt
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if (.Values.meter).enabled }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $ports.webhook }}}
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            {{- if (.Values.meter).enabled }}
            - {name: meter, containerPort: {{ include "podwright.meterPort" . }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 5 # by then the replicas that this one replaces have its config too
            {{- if (.Values.config.zones).routing }}
            # A stuck replica slows every Service's endpoints, so it must leave soon.
            periodSeconds: 1
            timeoutSeconds: 1
            {{- else }}
            periodSeconds: 3
            timeoutSeconds: 3
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- $defaults := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
            {{- include "podwright.overDefaults" (list $defaults .Values.securityContext) | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/podwright/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/podwright/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tls.clientCA.configMapName }}
            - {name: client-ca, mountPath: /etc/podwright/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: podwright}
        - name: tmp # the key passes through here on its way into OpenSSL
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- if eq .Values.tls.mode "secret" }}
        - name: tls
          secret: {secretName: {{ required "tls.mode=secret needs tls.secretName" .Values.tls.secretName | quote }}}
        {{- else if not $selfManaged }}
        - name: tls
          secret: {secretName: podwright-serving}
        {{- end }}
        {{- with .Values.tls.clientCA.configMapName }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "podwright.metadata" . }}
spec:
  selector:
    {{- include "podwright.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "podwright.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podwright.selector" . | nindent 6 }}
{{- end }}
