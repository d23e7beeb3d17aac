"""Node affinities and the facts that they ask for."""

from webhook.topology.rules.steering import PREFERRED, REQUIRED

OLD_ZONE, RACK, OLD_RACK, DISK = "failure-domain.beta.kubernetes.io/zone", "example.com/rack", "old/rack", "disk"
NEEDS_RACK = {RACK: {"required": True, "from": [RACK, OLD_RACK]}}
SSD = {"matchExpressions": [{"key": DISK, "operator": "In", "values": ["ssd"]}]}
GATED = {"schedulingGates": [{"name": "example.com/wait"}]}


def affinity(terms=None, preferred=None):
    fields = {REQUIRED: None if terms is None else {"nodeSelectorTerms": terms}, PREFERRED: preferred}
    return {"affinity": {"nodeAffinity": {key: value for key, value in fields.items() if value}}}
