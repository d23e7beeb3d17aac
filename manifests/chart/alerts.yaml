groups:
  - name: podwright
    rules:
      - alert: PodwrightDown
        expr: absent(podwright_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No podwright replica leads. Run podwright doctor."}
      - alert: PodwrightFailingOpen
        expr: sum(increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]podwright[.]dev"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The API server cannot call podwright, so pods start without their env."}
      - alert: PodwrightSlowsEndpoints
        expr: >-
          sum(rate(apiserver_admission_webhook_admission_duration_seconds_sum{name=~".+-routing[.]podwright[.]dev"}[2m])) /
          sum(rate(apiserver_admission_webhook_admission_duration_seconds_count{name=~".+-routing[.]podwright[.]dev"}[2m])) > 0.25
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "podwright's EndpointSlice webhook hangs, which delays every Service. Run podwright doctor."}
      - alert: PodwrightHintsNotWritten
        expr: max(podwright_routed_services{state="unanswered"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Guarded Services do not get their hints, so their traffic crosses zones. Run podwright doctor."}
      - alert: PodwrightErrors
        expr: sum by (stage) (increase(podwright_errors_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "podwright keeps failing at {{ $labels.stage }}. Read its log."}
      - alert: PodwrightFactsMissing
        expr: sum by (fact) (increase(podwright_facts_total{result="missing"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Pods are bound without {{ $labels.fact }}. Run podwright audit -A."}
      - alert: PodwrightCacheStale
        expr: max by (resource) (podwright_cache_age_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "podwright's view of {{ $labels.resource }} is out of date."}
      - alert: PodwrightCertificateExpiring
        expr: min(podwright_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "podwright's certificate expires within 14 days."}
      - alert: PodwrightRewrittenProbeNeverPassed
        expr: sum(increase(podwright_stalled_probes_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A rewritten probe never passed. Run podwright doctor for the command that replaces the pod."}
      - alert: PodwrightPodsRefused
        expr: sum(increase(podwright_refused_pods_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Admission refused pods that podwright changed. Run podwright doctor."}
      - alert: PodwrightLabelPatchesRefused
        expr: sum(increase(podwright_refused_patches_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A policy refuses podwright's label patches. Run podwright doctor."}
      - alert: PodwrightMetadataFight
        expr: sum(increase(podwright_fights_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Something keeps undoing podwright's labels. Run podwright doctor."}
      - alert: PodwrightZoneInFallback
        expr: max(podwright_zones_in_fallback) > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "A per-zone Service serves all zones. Run podwright audit -A."}
      - alert: PodwrightTrafficNotSeen
        expr: max by (zone, state) (podwright_meter_nodes{state!="seen"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The traffic of some nodes is not seen: {{ $labels.state }}. Run podwright doctor."}
