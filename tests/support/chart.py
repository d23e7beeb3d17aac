"""Values for the chart."""

EVERYTHING = (
    "tls.mode=cert-manager,tls.clientCA.configMapName=ca,hostNetwork=true,networkPolicy.enabled=true,"
    "serviceMonitor.enabled=true,alerts.enabled=true,alerts.labels.a=b,podLabels.a=b,nodeSelector.a=b,"
    "config.reports.publishEveryMinutes=5"
)
