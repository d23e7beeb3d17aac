# A gRPC server with one probe that podwright rewrites and one that it must keep.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app: orders
      containers:
        - name: server
          image: registry.example/orders:1.0
          ports:
            - name: grpc
              containerPort: 50051
            - name: grpc-tls
              containerPort: 50443
          readinessProbe:
            exec:
              command: [/bin/grpc_health_probe, "-addr=:50051", -service=orders]
            periodSeconds: 5
          # Native probes cannot speak TLS.
          livenessProbe:
            exec:
              command: [/bin/grpc_health_probe, "-addr=:50443", -tls, -tls-no-verify]
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector:
    app: orders
  ports:
    - name: grpc
      port: 50051
