# Rendered from the chart by `make manifests`. Do not edit.
---
# Source: podwright/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podwright
---
# Source: podwright/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
---
# Source: podwright/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    facts: {}
    namespaces: opt-in
    probes:
      mode: verified
    reports:
      publishEveryMinutes: 0
    version: 1
---
# Source: podwright/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podwright]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [podwright-rehearsal]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods/binding]
    resourceNames: [podwright-rehearsal]
    verbs: [create]
  - apiGroups: ["apps"]
    resources: [statefulsets, daemonsets, replicasets]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get]
---
# Source: podwright/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podwright
subjects:
  - kind: ServiceAccount
    name: podwright
    namespace: "podwright-system"
---
# Source: podwright/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podwright-tls]
    verbs: [get, create, patch]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    resourceNames: [podwright]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podwright-evidence]
    verbs: [get, list, watch, create, patch]
---
# Source: podwright/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podwright
subjects:
  - kind: ServiceAccount
    name: podwright
    namespace: "podwright-system"
---
# Source: podwright/templates/deployment.yaml
apiVersion: v1
kind: Service
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: podwright
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: podwright/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podwright
  namespace: "podwright-system"
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podwright
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podwright
        app.kubernetes.io/version: "0.3.0"
      annotations:
        checksum/podwright-config: 3a89b3e581df93611ebf025d2e83d5d012a7fb0f5a8115c285d2f95f14d1544b
    spec:
      serviceAccountName: podwright
      terminationGracePeriodSeconds: 25
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podwright
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podwright
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: podwright
          image: "registry.example/podwright:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/podwright/config/config.yaml
            - --port=10250
            - --metrics-port=8080
            - --drain-seconds=10
            - --self-managed-tls
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 5 # by then the replicas that this one replaces have its config too
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/podwright/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: podwright}
        - name: tmp # the key passes through here on its way into OpenSSL
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
---
# Source: podwright/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
  annotations:
    admissions.enforcer/disabled: "true" # or AKS edits the selectors
webhooks:
  - name: pods.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/topology, operator: NotIn, values: [require]}
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded # sidecars that are injected later get the env too
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    # No match condition for the rare mirror pod: any CEL here makes the API server convert every new pod.
  - name: bindings.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/topology, operator: NotIn, values: [require, skip]}
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded # to learn of a fact that a later webhook has set
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings], scope: Namespaced}
  - name: reapply.podwright.dev
    failurePolicy: Ignore
    objectSelector:
      matchExpressions:
        # This takes in controllers' pods too: a bare copy of one has the same labels.
        - {key: podwright.dev/probes-rewritten, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: Namespaced}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
    matchConditions:
      - name: a-probe-has-exec-and-grpc
        expression: >-
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
          [c.?startupProbe, c.?readinessProbe, c.?livenessProbe].exists(p, p.?exec.hasValue() && p.?grpc.hasValue()))
  - name: warnings.podwright.dev
    failurePolicy: Ignore # it only warns
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
    matchConditions:
      - name: not-a-controller
        expression: "!request.userInfo.username.startsWith('system:serviceaccount:kube-system:') && request.userInfo.username != 'system:kube-controller-manager'"
      - name: may-deserve-a-warning
        expression: >-
          object.spec.?selector.?matchExpressions.hasValue() ||
          [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template].exists(t,
          [object, t].exists(each, each.?metadata.?annotations.orValue({}).exists(key,
          key.startsWith('podwright.dev/') || key.startsWith('topology.kubernetes.io/') || key in [])) ||
          (t.spec.containers + t.spec.?initContainers.orValue([])).exists(c,
          [c.?startupProbe, c.?readinessProbe, c.?livenessProbe].exists(p, p.?exec.hasValue() || p.?grpc.hasValue())))
  - name: reapply-env.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
    failurePolicy: Ignore
    objectSelector:
      matchExpressions:
        - {key: podwright.dev/mend-env, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: Namespaced}
  - name: required-bindings.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /require
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/topology, operator: In, values: [require]}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings], scope: Namespaced}
  - name: required-pods.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /require
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/topology, operator: In, values: [require]}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
---
# Source: podwright/templates/admission-policy.yaml
# RBAC alone would let the ServiceAccount change any image, intercept Secrets, or run a pod of its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, pods/binding], resourceNames: [podwright-rehearsal]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets], resourceNames: [podwright-tls]}
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}
  matchConditions:
    # The API server converts both pods anew for this, for the validations, and twice more. So the usual write, which
    # changes our labels and nothing else and would pass every validation, stops here.
    - name: is-podwright-doing-more-than-labelling
      expression: >-
        request.userInfo.username == 'system:serviceaccount:podwright-system:podwright' && !(
        request.kind.kind == 'Pod' && request.operation == 'UPDATE' && object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key,
        key in ["topology.kubernetes.io/zone","topology.kubernetes.io/region","podwright.dev/node-role","podwright.dev/labelled"] ||
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])))
  variables:
    - {name: kind, expression: request.kind.kind}
    - {name: after, expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"}
    - {name: before, expression: dyn(oldObject)}
    - {name: labels, expression: "variables.after.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "variables.before.metadata.?labels.orValue({})"}
    - {name: annotations, expression: "variables.after.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.before.metadata.?annotations.orValue({})"}
    - name: configured
      expression: >-
        ["topology.kubernetes.io/zone","topology.kubernetes.io/region","podwright.dev/node-role","podwright.dev/labelled","podwright.dev/topology-record"]
    # The keys in the record's one list, after and before. Listed keys stay ours when their fact leaves the config.
    - name: recorded
      expression: >-
        [variables.annotations, variables.oldAnnotations].map(each,
        (each[?'podwright.dev/topology-record'].orValue('') + '[').split('[')[1].split(']')[0].split('"')
        .filter(key, key != '' && key != ','))
    - name: ours
      expression: >-
        variables.configured + variables.recorded[1] + variables.recorded[0].filter(key, key.startsWith('podwright.dev/') &&
        !(key in ['podwright.dev/topology', 'podwright.dev/probes', 'podwright.dev/original-probes', 'podwright.dev/scale-down', 'podwright.dev/deletion-cost'])) +
        ('podwright.dev/scale-down' in variables.oldAnnotations || 'podwright.dev/deletion-cost' in variables.oldAnnotations
        ? ['podwright.dev/deletion-cost', 'controller.kubernetes.io/pod-deletion-cost'] : [])
    # Written when the pod is created, and taken off if a policy refuses its updates because of them.
    - name: removable
      expression: "['podwright.dev/original-probes', 'podwright.dev/original-affinity', 'podwright.dev/probes-rewritten', 'podwright.dev/mend-env']"
  validations:
    - message: podwright may create or bind a pod only as a dry run, in a namespace that is in scope
      expression: >-
        !(variables.kind in ['Pod', 'Binding']) || request.operation != 'CREATE' || (request.dryRun && namespaceObject.metadata.?labels[?'podwright.dev/enabled'].orValue('') == 'true' && !(request.namespace in ["podwright-system"]))
    - message: podwright may change only its own labels and annotations on a pod; is each fact in the chart's values?
      expression: >-
        variables.kind != 'Pod' || request.operation == 'CREATE' || (variables.after.spec == variables.before.spec &&
        variables.recorded[0].all(key, key in variables.ours) &&
        [[variables.labels, variables.oldLabels], [variables.annotations, variables.oldAnnotations]].all(pair,
        pair[0].all(key, key in variables.ours || (key in pair[1] && pair[0][key] == pair[1][key])) &&
        pair[1].all(key, key in variables.ours || key in pair[0] || key in variables.removable)))
    - message: podwright may not change owners or finalizers
      expression: >-
        request.operation == 'CREATE' || variables.kind == 'Secret' ||
        (variables.after.metadata.?ownerReferences.orValue([]) == variables.before.metadata.?ownerReferences.orValue([]) &&
        variables.after.metadata.?finalizers.orValue([]) == variables.before.metadata.?finalizers.orValue([]))
    - message: podwright may change only caBundle on its webhook configuration
      expression: >-
        variables.kind != 'MutatingWebhookConfiguration' || (
        variables.labels == variables.oldLabels && variables.annotations == variables.oldAnnotations &&
        variables.after.webhooks.map(hook, hook.name) == variables.before.webhooks.map(hook, hook.name) &&
        variables.after.webhooks.all(hook, variables.before.webhooks.exists(old, size(hook) == size(old) &&
        hook.all(field, field == 'clientConfig' || (field in old && hook[field] == old[field])) &&
        hook.clientConfig.?service == old.clientConfig.?service && hook.clientConfig.?url == old.clientConfig.?url)))
    - message: podwright may not turn its Secret into a ServiceAccount token
      expression: variables.kind != 'Secret' || variables.after.type != 'kubernetes.io/service-account-token'
---
# Source: podwright/templates/variables-policy.yaml
# It runs after the webhooks. So it holds a pod back only if podwright did not inject a variable that the pod uses.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podwright-variables
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Ignore # a pod that is too large to search must still start
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: In, values: ["true"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/topology, operator: NotIn, values: [skip, require]} # under require, every pod waits
  matchConditions:
    # One condition, and no variables: the API server converts the pod anew for each further step. The first
    # test is the quick way out for a pod that has the variables where podwright puts them.
    - name: lacks-a-variable-that-it-uses
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, !(has(c.env) && size(c.env) >= 3 && c.env[0].name == 'K8S_NODE_ZONE' && c.env[1].name == 'K8S_NODE_REGION' && c.env[2].name == 'K8S_NODE_ROLE')) &&
        !object.metadata.?annotations.orValue({}).exists(key, key in ['podwright.dev/topology', 'kubernetes.io/config.mirror']) &&
        ["K8S_NODE_ZONE","K8S_NODE_REGION","K8S_NODE_ROLE"].exists(name, (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
        (c.?command.orValue([]) + c.?args.orValue([]) + c.?env.orValue([]).map(e, e.?value.orValue('')) + c.?volumeMounts.orValue([]).map(m, m.?subPathExpr.orValue(''))).exists(text, text.contains('$(' + name + ')') && text.replace('$$', '').contains('$(' + name + ')')) && !c.?env.orValue([]).exists(e, e.name == name)))
  validations:
    - expression: "false"
      reason: Forbidden
      messageExpression: >-
        'the pod uses $(' + ["K8S_NODE_ZONE","K8S_NODE_REGION","K8S_NODE_ROLE"].filter(name, (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
        (c.?command.orValue([]) + c.?args.orValue([]) + c.?env.orValue([]).map(e, e.?value.orValue('')) + c.?volumeMounts.orValue([]).map(m, m.?subPathExpr.orValue(''))).exists(text, text.contains('$(' + name + ')') && text.replace('$$', '').contains('$(' + name + ')')) && !c.?env.orValue([]).exists(e, e.name == name)))[0] +
        '), and podwright did not inject it. It would start with that literal text, so it is refused until podwright answers. Run podwright doctor.'
---
# Source: podwright/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: podwright
  validationActions: [Deny]
---
# Source: podwright/templates/variables-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podwright-variables
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: podwright-variables
  validationActions: [Deny]
