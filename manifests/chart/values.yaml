# enabled: false # renders nothing. Unset, so that a parent chart's tags and other conditions still count.
# global: {imageRegistry: mirror.example, imagePullSecrets: [mirror]} # as a parent chart passes them

# No image is published: build one, push it, and name it here.
image:
  repository: registry.example/podwright
  tag: "" # default: the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# podwright's config file (docs/reference/configuration.md). A change rolls the replicas.
config:
  # opt-in: namespaces labelled podwright.dev/enabled=true. all: all but system ones and those labelled false.
  namespaces: opt-in
  # excludeNamespaces: [vault, openshift-*] # never in scope, whatever their labels
  # skipOwners: [StrimziPodSet, Cluster.postgresql.cnpg.io] # controller kinds whose pods are left alone
  facts: {}
  # topology: {labels: false} # env and annotations only, which spares a write per pod (docs/reference/topology.md)
  probes:
    mode: verified # a probe becomes native once a running pod has proved it (docs/reference/probes.md)
    # replaceStalled: true # lets podwright delete pods that are stuck on a rewritten probe (docs/reference/verified.md)
  # zones:
  #   routing: true # keeps traffic in its zone where you label podwright.dev/zone-routing=guarded (docs/guides/zone-traffic.md)
  #   maxLoad: 1.5 # the most that a server may get, as a multiple of an even share
  #   maxSlices: 200 # the most EndpointSlices with hints; more would delay the endpoints of other Services
  #   services: true # per-zone Services, and the rights to write them
  reports:
    publishEveryMinutes: 0 # 0 is off

# Measures the traffic between zones, with a DaemonSet on the host's network (docs/guides/zone-traffic.md).
meter:
  enabled: false
  # windowSeconds: 3600 # how far back the figures and the zones' highest shares reach
  # serviceMetrics: true # shows the names of Services and namespaces on the metrics port, which has no login
  resources: {} # merged over requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 192Mi}
  priorityClassName: "" # with none, a meter evicts no pod, but stays Pending on a full node
  # A node without a meter makes the clients in its zone unknown.
  nodeSelector: {} # merged over kubernetes.io/os: linux
  affinity: {}
  # tolerations: [{operator: Exists}] # the default, which tolerates every taint

webhook:
  # With Fail, no pod in scope is created or scheduled while podwright is down.
  failurePolicy: Ignore
  timeoutSeconds: 3

tls:
  mode: self-managed # or cert-manager, or secret
  issuerRef: {} # cert-manager: default is a CA of the chart's own
  secretName: "" # secret: holds tls.crt and tls.key
  caBundle: "" # secret: the PEM of the CA that signed them, not base64-encoded
  clientCA:
    configMapName: "" # holds ca.crt; callers then need a client certificate

# Confines the ServiceAccount to podwright's own keys and caBundle. While podwright is down, it also holds back
# the pods that use one of its variables.
admissionPolicy:
  enabled: true

replicas: 2
# For control planes that cannot reach pod IPs. The kubelet has 10250, so this uses hostPorts instead of ports.
hostNetwork: false
ports:
  webhook: 10250 # on EKS Fargate the kubelet has this one too: pick another
  metrics: 8080
  meter: 10272 # where the meters reach the leader
hostPorts:
  webhook: 10270
  metrics: 10271
  meter: 10272
drainSeconds: 10 # how long a replica goes on answering after SIGTERM
priorityClassName: system-cluster-critical
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 384Mi
extraEnv: [] # entries of the container's env
# Both are merged over the defaults. A field set to "" or null is left out.
podSecurityContext: {} # runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}
securityContext: {} # allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}
commonLabels: {} # on every object of the chart and on the pods, never in a selector
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list lets anyone reach that port.
  webhookFrom: []
  metricsFrom: []
  meterFrom: [] # the meters call from their nodes' addresses, so only an ipBlock matches them

serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {} # that Grafana's sidecar looks for; default: grafana_dashboard: "1"
