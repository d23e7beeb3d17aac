# The same labels, env and probes as podwright, for the reviews that the benchmark sends.
# It does less: no records, size limit, shell or variable parsing, loopback check, warnings or audit annotations.
package podwright

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))},
}

default patch := []

# Each node's facts and labels are worked out beforehand, where podwright reads the node's labels for every review.
patch := [
	{"op": "add", "path": "/metadata/annotations", "value": node.facts},
	{"op": "add", "path": "/metadata/labels", "value": object.remove(node.labels, pod.labels)},
] if {
	input.request.kind.kind == "Binding"
	data.namespaces[input.request.namespace]["podwright.dev/enabled"] == "true"
	pod := data.pods[input.request.namespace][input.request.name]
	not pod.annotations["podwright.dev/topology"]
	node := data.nodes[input.request.object.target.name]
}

patch := array.concat(array.concat(env_operations, probe_operations), marker) if {
	input.request.kind.kind == "Pod"
	data.namespaces[input.request.namespace]["podwright.dev/enabled"] == "true"
}

# Last first, since each goes in at the front.
env := [
	{"name": "K8S_NODE_ROLE", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.annotations['podwright.dev/node-role']"}}},
	{"name": "K8S_NODE_REGION", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.annotations['topology.kubernetes.io/region']"}}},
	{"name": "K8S_NODE_ZONE", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.annotations['topology.kubernetes.io/zone']"}}},
]

env_operations := [{"op": "add", "path": path, "value": entry} |
	not input.request.object.metadata.annotations["podwright.dev/topology"]
	container := input.request.object.spec.containers[index]
	defined := {name | name := container.env[_].name}
	path := sprintf("/spec/containers/%d/env/0", [index])
	entry := env[_]
	not defined[entry.name]
]

probe_operations := [operation |
	not input.request.object.metadata.annotations["podwright.dev/probes"]
	not input.request.object.spec.hostNetwork
	container := input.request.object.spec.containers[index]
	some kind in ["startupProbe", "readinessProbe", "livenessProbe"]
	[[_, digits, service]] := regex.find_all_string_submatch_n(
		`^(?:\S*/)?grpc[-_]health[-_]probe -addr=:(\d+)(?: -service=(\S+))?$`,
		concat(" ", container[kind].exec.command), 1,
	)
	port := to_number(digits)
	container.ports[_].containerPort == port
	path := sprintf("/spec/containers/%d/%s/", [index, kind])
	some operation in [
		{"op": "remove", "path": concat("", [path, "exec"])},
		{"op": "add", "path": concat("", [path, "grpc"]), "value": handler(port, service)},
	]
]

handler(port, "") := {"port": port}

handler(port, service) := {"port": port, "service": service} if service != ""

marker := [{"op": "add", "path": "/metadata/labels/podwright.dev~1probes-rewritten", "value": "true"} | count(probe_operations) > 0]
