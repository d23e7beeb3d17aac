"""Which grpc_health_probe exec probes can become native, and the rewrite itself."""
