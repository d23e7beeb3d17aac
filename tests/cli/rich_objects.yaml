# Every field that a command reads, for test_malformed.py to spoil one at a time.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {podwright.dev/enabled: "true"}
  annotations: {podwright.dev/probes: migrate}
---
apiVersion: v1
kind: Pod
metadata:
  name: orders
  generateName: orders-
  namespace: shop
  uid: a
  labels: {app: orders, topology.kubernetes.io/zone: a}
  annotations: {podwright.dev/probes: migrate}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: orders, uid: b, controller: true}]
  managedFields: [{manager: kubectl, fieldsV1: {}}]
spec:
  nodeName: worker
  nodeSelector: {type: small}
  tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: type, operator: In, values: [small]}]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [worker]}]}}
  hostNetwork: false
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone}]
  volumes:
    - {name: scripts, configMap: {name: scripts}}
    - {name: keys, secret: {secretName: keys}}
    - {name: facts, downwardAPI: {items: [{path: zone, fieldRef: {fieldPath: metadata.labels}}]}}
  initContainers:
    - name: sidecar
      image: sidecar:1
      securityContext: {privileged: false, capabilities: {add: [CHOWN]}}
      restartPolicy: Always
      startupProbe: {exec: {command: [sh, -c, "grpc_health_probe -addr=:9000"]}}
      readinessProbe: {grpc: {port: 9000, service: sidecar}}
      livenessProbe: {httpGet: {port: 9001}}
  containers:
    - name: app
      image: orders:1
      command: [/orders]
      args: [--zone=$(K8S_NODE_ZONE)]
      ports: [{name: grpc, containerPort: 50051, protocol: TCP}]
      env:
        - {name: PORT, value: "50051"}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: ZONE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['topology.kubernetes.io/zone']"}}}
        - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: a}}}
      envFrom: [{prefix: A_, configMapRef: {name: settings}}]
      volumeMounts: [{name: scripts, mountPath: /scripts}]
      lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
      readinessProbe:
        exec: {command: [/bin/grpc_health_probe, "-addr=:$(PORT)", -rpc-timeout=2s]}
        initialDelaySeconds: 5
        periodSeconds: 10
        timeoutSeconds: 1
        failureThreshold: 3
      livenessProbe:
        exec: {command: [/bin/grpc_health_probe, "-addr=:50051"]}
        terminationGracePeriodSeconds: 5
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
  containerStatuses: [{name: app, ready: true}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders}
    matchExpressions: [{key: topology.kubernetes.io/zone, operator: NotIn, values: [a]}]
  template:
    metadata:
      labels: {app: orders}
      annotations: {podwright.dev/scale-down: balanced}
    spec:
      containers:
        - name: app
          image: orders:1
          ports: [{containerPort: 50051}]
          readinessProbe: {exec: {command: [grpc_health_probe, "-addr=:50051"]}}
---
apiVersion: example.com/v1
kind: Operated
metadata: {name: orders, namespace: shop, labels: {app: orders}}
spec:
  sidecars: [{name: proxy, image: "proxy:1", readinessProbe: {exec: {command: [grpc_health_probe, "-addr=:1"]}}}]
  template:
    metadata: {labels: {app: orders}}
    spec:
      containers: [{name: app, image: "orders:1", env: [{name: A, value: b}]}]
  workers:
    spec:
      containers:
        - name: worker
          image: orders:1
          ports: [{containerPort: 50051}]
          readinessProbe: {exec: {command: [grpc_health_probe, "-addr=:50051"]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: admitted
  labels: {podwright.dev/labelled: "true", podwright.dev/probes-rewritten: "true"}
  annotations:
    podwright.dev/topology-record: '{"version":1,"node":"worker","owner":"","labels":{"podwright.dev/labelled":"true"}}'
    podwright.dev/original-probes: >-
      {"version":1,"owner":"","probes":{"app":{"readinessProbe":
      {"exec":{"command":["grpc_health_probe","-addr=:50051"]},"grpc":{"port":50051}}}}}
spec:
  containers:
    - {name: app, image: "orders:1", ports: [{containerPort: 50051}], readinessProbe: {grpc: {port: 50051}}}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
  namespace: shop
  labels: {app: orders}
  annotations: {podwright.dev/per-zone: fallback}
spec:
  type: ClusterIP
  clusterIP: None
  selector: {app: orders}
  ports: [{name: grpc, port: 50051, targetPort: grpc, protocol: TCP}]
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  publishNotReadyAddresses: true
  internalTrafficPolicy: Cluster
  trafficDistribution: PreferClose
---
apiVersion: v1
kind: Service
metadata:
  name: orders-a
  namespace: shop
  labels: {podwright.dev/zone-of: orders, topology.kubernetes.io/zone: a}
spec:
  selector: {app: orders, topology.kubernetes.io/zone: a}
  ports: [{port: 50051}]
