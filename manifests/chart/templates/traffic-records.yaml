{{- if and (include "podwright.enabled" .) (.Values.meter).enabled }}
# Not in crds/, so that it comes with meter.enabled, and an uninstall removes it with all its records.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podwright.metadataWith" (dict "root" . "name" "trafficrecords.podwright.dev" "clusterScoped" true) }}
spec:
  group: podwright.dev
  scope: Namespaced
  names: {kind: TrafficRecord, plural: trafficrecords}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: The measured traffic of a namespace's Services. Read it with `podwright zones`.
          properties:
            traffic:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
---
# The built-in roles view, edit and admin take this one in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podwright.metadataWith" (dict "root" . "name" "podwright-traffic-reader" "clusterScoped" true "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) }}
rules:
  - {apiGroups: [podwright.dev], resources: [trafficrecords], verbs: [get, list, watch]}
{{- end }}
