"""The facts that need no config. They are spelt as under its key `facts`, which can change them or add more."""

from webhook import names
from webhook.kube.objects import Object

DEFAULT_FACTS: dict[str, Object] = {
    names.ZONE: {
        "env": "K8S_NODE_ZONE",
        "required": True,
        "from": [names.ZONE, "failure-domain.beta.kubernetes.io/zone"],
    },
    names.REGION: {"env": "K8S_NODE_REGION", "from": [names.REGION, "failure-domain.beta.kubernetes.io/region"]},
    names.ROLE: {
        "env": "K8S_NODE_ROLE",
        "present": [
            "node-role.kubernetes.io/control-plane",
            "node-role.kubernetes.io/master",
            "node-role.kubernetes.io/controlplane",
            "kubernetes.io/role=master",
        ],
        "then": "control-plane",
        "else": "worker",
    },
}
