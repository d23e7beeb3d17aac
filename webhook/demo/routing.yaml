# Rendered from the chart by `make manifests`. Do not edit.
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
    resources: [services]
    verbs: [list, watch]
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch, get, patch]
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
# Source: podwright/templates/routing-policy.yaml
# RBAC alone would let the ServiceAccount send any Service's traffic to any address.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podwright-routing
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [endpointslices]}
  matchConditions:
    - name: is-podwright
      expression: request.userInfo.username == 'system:serviceaccount:podwright-system:podwright'
  variables:
    - {name: record, expression: "'podwright.dev/clients-by-zone'"}
    - {name: versions, expression: "[dyn(object), dyn(oldObject)]"}
    - {name: annotations, expression: "variables.versions.map(each, each.metadata.?annotations.orValue({}))"}
    - name: endpoints
      expression: "variables.versions.map(each, has(each.endpoints) && each.endpoints != null ? each.endpoints : [])"
    # Each endpoint without its hints, as a list that can be compared.
    - name: servers
      expression: >-
        variables.endpoints.map(endpoints, endpoints.map(each, [each.?addresses, each.?conditions, each.?hostname, each.?nodeName,
        each.?zone, each.?targetRef, each.?deprecatedTopology]))
    - name: withdraws
      expression: >-
        variables.record in variables.annotations[1] && !(variables.record in variables.annotations[0]) &&
        variables.endpoints[0].all(each, !each.?hints.?forZones.hasValue() && !each.?hints.?forNodes.hasValue())
  validations:
    - message: podwright may write only the EndpointSlices that Kubernetes manages
      expression: >-
        oldObject.metadata.?labels[?'endpointslice.kubernetes.io/managed-by'].orValue('') == 'endpointslice-controller.k8s.io'
    - message: podwright may route only where podwright.dev/zone-routing=guarded is in scope; elsewhere it may only remove its hints
      expression: >-
        variables.withdraws || (!(request.namespace in ["podwright-system"]) &&
        namespaceObject.metadata.?labels[?'podwright.dev/enabled'].orValue('') != 'false' &&
        oldObject.metadata.?labels[?'podwright.dev/zone-routing'].orValue(
        namespaceObject.metadata.?labels[?'podwright.dev/zone-routing'].orValue('')) == 'guarded')
    - message: podwright may change only the hints of an EndpointSlice, and its own annotation
      expression: >-
        variables.servers[0] == variables.servers[1] &&
        variables.versions[0].?ports == variables.versions[1].?ports &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        variables.annotations.all(each, each.all(key,
        key == variables.record || variables.annotations[0][?key] == variables.annotations[1][?key]))
---
# Source: podwright/templates/routing-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podwright-routing
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: podwright-routing
  validationActions: [Deny]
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
  - name: namespace-routing.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 1
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: NotIn, values: ["false"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/zone-routing, operator: In, values: [guarded]}
    failurePolicy: Ignore # every Service's endpoints wait for this webhook
    objectSelector:
      matchExpressions:
        - {key: endpointslice.kubernetes.io/managed-by, operator: In, values: [endpointslice-controller.k8s.io]}
        - {key: service.kubernetes.io/headless, operator: DoesNotExist}
        - {key: podwright.dev/zone-of, operator: DoesNotExist}
        - {key: podwright.dev/zone-routing, operator: NotIn, values: [none]}
    rules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices], scope: Namespaced}
  - name: service-routing.podwright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 1
    clientConfig:
      service:
        name: podwright
        namespace: "podwright-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {key: podwright.dev/enabled, operator: NotIn, values: ["false"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["podwright-system"]}
        - {key: podwright.dev/zone-routing, operator: NotIn, values: [guarded]}
    failurePolicy: Ignore # every Service's endpoints wait for this webhook
    objectSelector:
      matchExpressions:
        - {key: endpointslice.kubernetes.io/managed-by, operator: In, values: [endpointslice-controller.k8s.io]}
        - {key: service.kubernetes.io/headless, operator: DoesNotExist}
        - {key: podwright.dev/zone-of, operator: DoesNotExist}
        - {key: podwright.dev/zone-routing, operator: In, values: [guarded]}
    rules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices], scope: Namespaced}
