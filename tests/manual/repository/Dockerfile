FROM registry.example/base:1
COPY --from=ghcr.io/grpc-ecosystem/grpc-health-probe:v0.4.40 /ko-app/grpc-health-probe /bin/grpc_health_probe
COPY cart /cart
ENTRYPOINT ["/cart"]
