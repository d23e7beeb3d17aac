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
    app.kubernetes.io/version: "0.1.0"
---
# Source: podwright/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podwright
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podwright]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [podwright-rehearsal]
    verbs: [create, patch]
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
    app.kubernetes.io/version: "0.1.0"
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
    app.kubernetes.io/version: "0.1.0"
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
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podwright
subjects:
  - kind: ServiceAccount
    name: podwright
    namespace: "podwright-system"
---
# Source: podwright/templates/zone-services-policy.yaml
# RBAC alone would let the ServiceAccount redirect or delete any Service.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podwright-services
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [services]}
  matchConditions:
    - name: is-podwright
      expression: request.userInfo.username == 'system:serviceaccount:podwright-system:podwright'
  variables:
    - {name: versions, expression: "[dyn(object), dyn(oldObject)].filter(each, each != null)"}
  validations:
    - message: podwright may write Services only in namespaces that are in scope
      expression: >-
        namespaceObject.metadata.?labels[?'podwright.dev/enabled'].orValue('') == 'true' && !(request.namespace in ["podwright-system"])
    - message: podwright may write only the per-zone Services that it made
      expression: >-
        variables.versions.all(each, [each.metadata].all(meta,
        meta.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'podwright' &&
        'podwright.dev/zone-of' in meta.labels && 'topology.kubernetes.io/zone' in meta.labels &&
        meta.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Service' && owner.?controller.orValue(false) &&
        owner.name == meta.labels['podwright.dev/zone-of']) &&
        (meta.name == meta.labels['podwright.dev/zone-of'] + '-' + meta.labels['topology.kubernetes.io/zone'].lowerAscii() ||
        meta.name.matches('-[0-9a-f]{8}$'))))
    - message: podwright may make only plain ClusterIP Services with a selector
      expression: >-
        request.operation == 'DELETE' || (object.spec.type == 'ClusterIP' && !has(object.spec.externalIPs) &&
        size(object.spec.?selector.orValue({})) > 0)
    - message: podwright may not set a Service's annotations or finalizers, or change its labels or owners
      expression: >-
        request.operation == 'DELETE' || (request.operation == 'CREATE'
        ? size(object.metadata.labels) == 3 && !has(object.metadata.annotations) && !has(object.metadata.finalizers)
        : object.metadata.labels == oldObject.metadata.labels &&
        object.metadata.ownerReferences == oldObject.metadata.ownerReferences &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]))
---
# Source: podwright/templates/zone-services-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podwright-services
  labels:
    app.kubernetes.io/name: podwright
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: podwright-services
  validationActions: [Deny]
