"""A Binding, and a topology record as it is stored."""

BINDING = {"metadata": {"name": "app"}, "target": {"name": "n1"}}
STORED_V1 = (
    '{"annotations":["topology.kubernetes.io/zone"],"labels":{"podwright.dev/labelled":"true",'
    '"topology.kubernetes.io/zone":"a"},"node":"n1","owner":"","version":1}'
)
