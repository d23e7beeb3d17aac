# A broker that must never start without its zone, even while podwright is down.
# Env is fixed when a container starts, but a downward-API volume follows the pod. So an init container waits on
# the volume, and the broker declares the variable itself, in case the webhook never saw this pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  replicas: 1
  selector:
    matchLabels:
      app: kafka
  template:
    metadata:
      labels:
        app: kafka
    spec:
      volumes:
        - name: topology
          downwardAPI:
            items:
              - path: zone-id
                fieldRef:
                  fieldPath: metadata.annotations['topology.k8s.aws/zone-id']
      initContainers:
        - name: wait-for-zone
          image: registry.example/kafka:1.0
          command: [sh, -c, "until [ -s /topology/zone-id ]; do echo waiting for the zone; sleep 2; done"]
          volumeMounts:
            - name: topology
              mountPath: /topology
      containers:
        - name: broker
          image: registry.example/kafka:1.0
          env:
            - name: KAFKA_BROKER_RACK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['topology.k8s.aws/zone-id']
