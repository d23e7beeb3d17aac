# Probe commands and the right verdict (docs/reference/probes.md).
# Each case is the readinessProbe of one container that declares containerPort 50051.
# The keys of `container` and `spec` replace those of that container and its pod spec; `annotations` go on the pod.
# `want` is the native handler, the reason to keep the probe, or null where the probe is none of our business.

# Spellings of a plain probe
- {command: [/bin/grpc_health_probe, "-addr=:50051"], want: {port: 50051}}
- {command: [grpc-health-probe, -addr, "localhost:50051"], want: {port: 50051}}
- {command: [/ko-app/grpc-health-probe, "--addr=127.0.0.1:50051"], want: {port: 50051}}
- {command: [./grpc_health_probe-linux-amd64, --addr, "[::1]:50051"], want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=0.0.0.0:50051", -v], want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=:50051", -service=orders.v1.Orders], want: {port: 50051, service: orders.v1.Orders}}
- {command: [grpc_health_probe, -service=, "-addr=:50051"], want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=:1", "-addr=:50051"], want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=:50051", -tls=false], want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=:50051", -connect-timeout, 250ms, -rpc-timeout=1m30s], want: {port: 50051}}

# Variables and shells
- {command: [grpc_health_probe, "-addr=:$(PORT)"], container: {env: [{name: PORT, value: "50051"}]}, want: {port: 50051}}
- command: [grpc_health_probe, "-addr=$(POD_IP):50051"]  # the kubelet makes this ":50051"
  container: {env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]}
  want: {port: 50051}
- {command: [grpc_health_probe, "-addr=:$(PORT)"], container: {envFrom: [{configMapRef: {name: settings}}]}, want: unresolved-variable}
- {command: [/bin/sh, -c, "/bin/grpc_health_probe -addr=localhost:50051 -rpc-timeout 250ms"], want: {port: 50051}}
- {command: [bash, -ec, "exec grpc_health_probe -addr=':50051' -service \"ready\"\n"], want: {port: 50051, service: ready}}
- {command: [sh, -c, "grpc_health_probe -addr=:50051 >/dev/null 2>&1 || exit 1"], want: {port: 50051}}
- {command: [sh, -c, "grpc_health_probe -addr=:${PORT}"], container: {env: [{name: PORT, value: "50051"}]}, want: {port: 50051}}
- command: [sh, -c, "grpc_health_probe -addr=:$PORT"]
  container: {env: [{name: PORT, valueFrom: {configMapKeyRef: {name: settings, key: port}}}]}
  want: unresolved-variable
- {command: [sh, -c, "grpc_health_probe -addr=:50051 && curl -f localhost:8080"], want: shell-logic}
- {command: [sh, -c, "grpc_health_probe -addr=:50051 || true"], want: shell-logic}
- {command: [sh, -c, "grpc_health_probe -addr=:50051\ntest -f /ready"], want: shell-logic}

# No native form
- {command: [/bin/grpc_health_probe-Liveness, "-addr=:50051"], want: unknown-binary}
- {command: [timeout, "3", grpc_health_probe, "-addr=:50051"], want: unknown-binary}
- {command: [grpc_health_probe], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr :50051"], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr=:50051", -rpc-timeout=5], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr=:50051", -version], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr=:50051", -tls, "false"], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr=:70000"], want: invalid-arguments}
- {command: [grpc_health_probe, "-addr=:50051", -tls, -tls-no-verify], want: transport-security}
- {command: [grpc_health_probe, -spiffe, "-addr=:50051"], want: transport-security}
- {command: [grpc_health_probe, "-addr=unix:///run/app.sock"], want: unix-socket}
- {command: [grpc_health_probe, "-addr=orders.shop.svc:50051"], want: other-host}
- {command: [grpc_health_probe, "-addr=:50051", "-rpc-header=tenant: a"], want: rpc-header}

# Unproven, and the owner's word
- {command: [grpc_health_probe, "-addr=:50051", -gzip], want: request-options}
- {command: [grpc_health_probe, "-addr=:50051"], annotations: {linkerd.io/inject: enabled}, want: service-mesh}
- {command: [grpc_health_probe, "-addr=:50051"], spec: {initContainers: [{name: istio-proxy, image: proxy, restartPolicy: Always}]}, want: service-mesh}
- {command: [grpc_health_probe, "-addr=:50051"], annotations: {sidecar.istio.io/inject: "false"}, want: {port: 50051}}
- {command: [grpc_health_probe, "-addr=:50051"], spec: {hostNetwork: true}, want: host-network}
- {command: [grpc_health_probe, "-addr=:50051"], container: {args: ["--listen=127.0.0.1:50051"]}, want: loopback-bind}
- {command: [grpc_health_probe, "-addr=:9000"], want: port-undeclared}
- {command: [grpc_health_probe, "-addr=:9000"], annotations: {podwright.dev/probes: migrate}, want: {port: 9000}}
- {command: [grpc_health_probe, "-addr=:50051", -tls], annotations: {podwright.dev/probes: migrate}, want: transport-security}
- {command: [grpc_health_probe, "-addr=:50051"], annotations: {podwright.dev/probes: keep}, want: opted-out}

# Not ours
- {command: [cat, /tmp/healthy], want: null}
- {command: [sh, -c, "curl -f localhost:8080/healthz"], want: null}
