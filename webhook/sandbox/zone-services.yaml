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
    - {name: after, expression: "variables.versions[0].metadata"}
    - {name: before, expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata"}
    - {name: owners, expression: "variables.after.?ownerReferences.orValue([])"}
    - {name: oldOwners, expression: "variables.before.?ownerReferences.orValue([])"}
    - name: writable
      expression: >-
        {'labels': [] + (oldObject == null ? ["app.kubernetes.io/managed-by","podwright.dev/zone-of","topology.kubernetes.io/zone"] : []),
        'annotations': [] }
    # The API server records who set each field before it calls webhooks, so what a webhook adds is in no record.
    - name: records
      expression: variables.after.?managedFields.orValue([]).map(each, each.?fieldsV1[?'f:metadata'].orValue({}))
    - name: onlyEndsPinning
      expression: >-
        request.operation == 'UPDATE' && variables.owners == variables.oldOwners &&
        [dyn(object).spec].all(spec, [dyn(oldObject).spec].all(old, size(spec) == size(old) &&
        spec.all(field, field == 'selector' || (field in old && spec[field] == old[field])) &&
        spec.selector.all(key, key != 'topology.kubernetes.io/zone' && old.selector[?key] == spec.selector[?key]) &&
        old.selector.all(key, key == 'topology.kubernetes.io/zone' || key in spec.selector)))
  validations:
    - message: podwright may write Services only in namespaces that are in scope; elsewhere it may only make one serve all zones
      expression: >-
        (namespaceObject.metadata.?labels[?'podwright.dev/enabled'].orValue('') == 'true' && !(request.namespace in ["podwright-system"])) || variables.onlyEndsPinning
    - message: podwright may write only the per-zone Services that it made
      expression: >-
        variables.versions.all(each, [each.metadata].all(meta,
        meta.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'podwright' &&
        'podwright.dev/zone-of' in meta.labels && 'topology.kubernetes.io/zone' in meta.labels &&
        meta.?ownerReferences.orValue([]).all(owner, !owner.?controller.orValue(false) ||
        (owner.kind == 'Service' && owner.name == meta.labels['podwright.dev/zone-of'])) &&
        (meta.name == meta.labels['podwright.dev/zone-of'] + '-' + meta.labels['topology.kubernetes.io/zone'].lowerAscii() ||
        meta.name.matches('-[0-9a-f]{8}$'))))
    - message: podwright may give a Service no owner but its parent, and may take none away
      expression: >-
        (oldObject != null && variables.owners == variables.oldOwners) ||
        (variables.owners.exists(owner, owner.?controller.orValue(false)) &&
        variables.owners.all(owner, owner.?controller.orValue(false) || owner in variables.oldOwners) &&
        variables.oldOwners.all(old, old.?controller.orValue(false) || variables.owners.exists(owner, owner.uid == old.uid)))
    - message: podwright may make only plain ClusterIP Services with a selector
      expression: >-
        request.operation == 'DELETE' || (object.spec.type == 'ClusterIP' && !has(object.spec.externalIPs) &&
        size(object.spec.?selector.orValue({})) > 0)
    - message: podwright may set only its own labels on a Service, and the keys in zones.copyLabels and zones.copyAnnotations
      expression: >-
        ['labels', 'annotations'].all(part,
        [variables.after[?part].orValue({})].all(keys, [variables.before[?part].orValue({})].all(old,
        old.all(key, key in keys || key in variables.writable[part]) &&
        keys.all(key, key in variables.writable[part] || old[?key] == keys[?key] ||
        (size(variables.records) > 0 && !variables.records.exists(each, each[?('f:' + part)][?('f:' + key)].hasValue()))))))
    - message: podwright may not change a Service's finalizers
      expression: >-
        [variables.after.?finalizers.orValue([])].all(finalizers, [variables.before.?finalizers.orValue([])].all(old,
        old.all(name, name in finalizers) && finalizers.all(name, name in old || (size(variables.records) > 0 &&
        !variables.records.exists(each, each[?'f:finalizers'][?('v:"' + name + '"')].hasValue())))))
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
