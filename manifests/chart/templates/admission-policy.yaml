{{- if and (include "podwright.enabled" .) .Values.admissionPolicy.enabled }}
{{- $facts := include "podwright.factKeys" . | fromJsonArray -}}
# RBAC alone would let the ServiceAccount change any image, intercept Secrets, or run a pod of its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podwright.clusterMetadata" . }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE{{ if (.Values.config.probes).replaceStalled }}, DELETE{{ end }}], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, pods/binding], resourceNames: [podwright-rehearsal]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets], resourceNames: [podwright-tls]}
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}
      {{- if (.Values.meter).enabled }}
      - {apiGroups: [podwright.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [trafficrecords]}
      {{- end }}
  matchConditions:
    # The API server converts both pods anew for this, for the validations, and twice more. So the usual write, which
    # changes our labels and nothing else and would pass every validation, stops here.
    - name: is-podwright-doing-more-than-labelling
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podwright' && !(
        request.kind.kind == 'Pod' && request.operation == 'UPDATE' && object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key,
        key in {{ append $facts "podwright.dev/labelled" | toJson }} ||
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
        {{ concat $facts (list "podwright.dev/labelled" "podwright.dev/topology-record") | toJson }}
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
        !(variables.kind in ['Pod', 'Binding']) || request.operation != 'CREATE' || (request.dryRun && {{ include "podwright.namespaceIsInScope" . }})
    - message: podwright may change only its own labels and annotations on a pod; is each fact in the chart's values?
      expression: >-
        variables.kind != 'Pod' || request.operation == 'CREATE' || (variables.after.spec == variables.before.spec &&
        variables.recorded[0].all(key, key in variables.ours) &&
        [[variables.labels, variables.oldLabels], [variables.annotations, variables.oldAnnotations]].all(pair,
        pair[0].all(key, key in variables.ours || (key in pair[1] && pair[0][key] == pair[1][key])) &&
        pair[1].all(key, key in variables.ours || key in pair[0] || key in variables.removable)))
    {{- if (.Values.config.probes).replaceStalled }}
    - message: podwright may delete only a controller's pod that has a rewritten probe and is not Ready
      expression: >-
        request.operation != 'DELETE' || ('podwright.dev/original-probes' in variables.oldAnnotations &&
        variables.before.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
        variables.before.spec.restartPolicy == 'Always' &&
        !variables.before.?status.?conditions.orValue([]).exists(each, each.type == 'Ready' && each.status == 'True'))
    {{- end }}
    - message: podwright may not change owners or finalizers
      expression: >-
        request.operation == 'CREATE' || variables.kind == 'Secret' ||
        (variables.after.metadata.?ownerReferences.orValue([]) == variables.before.metadata.?ownerReferences.orValue([]) &&
        variables.after.metadata.?finalizers.orValue([]) == variables.before.metadata.?finalizers.orValue([]))
    {{- if (.Values.meter).enabled }}
    - message: podwright may not give a traffic record owners or finalizers
      expression: >-
        variables.kind != 'TrafficRecord' || request.operation != 'CREATE' ||
        !(has(variables.after.metadata.ownerReferences) || has(variables.after.metadata.finalizers))
    {{- end }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podwright.clusterMetadata" . }}
spec:
  policyName: podwright
  validationActions: [Deny]
{{- end }}
