{{- if and (include "podwright.enabled" .) .Values.admissionPolicy.enabled (.Values.config.zones).services }}
{{- $own := list "app.kubernetes.io/managed-by" "podwright.dev/zone-of" "topology.kubernetes.io/zone" -}}
# RBAC alone would let the ServiceAccount redirect or delete any Service.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-services" "clusterScoped" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [services]}
  matchConditions:
    - name: is-podwright
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podwright'
  variables:
    - {name: versions, expression: "[dyn(object), dyn(oldObject)].filter(each, each != null)"}
    - {name: after, expression: "variables.versions[0].metadata"}
    - {name: before, expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata"}
    - {name: owners, expression: "variables.after.?ownerReferences.orValue([])"}
    - {name: oldOwners, expression: "variables.before.?ownerReferences.orValue([])"}
    - name: writable
      expression: >-
        {'labels': {{ .Values.config.zones.copyLabels | default list | toJson }} + (oldObject == null ? {{ toJson $own }} : []),
        'annotations': {{ .Values.config.zones.copyAnnotations | default list | toJson }} }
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
        ({{ include "podwright.namespaceIsInScope" . }}) || variables.onlyEndsPinning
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-services" "clusterScoped" true) }}
spec:
  policyName: podwright-services
  validationActions: [Deny]
{{- end }}
