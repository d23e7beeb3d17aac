# Chart values for kafka.yaml. AWS zone names differ between accounts; zone IDs do not.
config:
  facts:
    topology.k8s.aws/zone-id:
      env: K8S_NODE_ZONE_ID
