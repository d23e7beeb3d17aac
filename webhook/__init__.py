"""podwright: node topology on pods, and native gRPC probes."""
