{{- if and (include "podwright.enabled" .) .Values.admissionPolicy.enabled (.Values.config.zones).services }}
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
  validations:
    - message: podwright may write Services only in namespaces that are in scope
      expression: >-
        {{ include "podwright.namespaceIsInScope" . }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-services" "clusterScoped" true) }}
spec:
  policyName: podwright-services
  validationActions: [Deny]
{{- end }}
