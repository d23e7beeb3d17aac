FROM lab.local/base:1
RUN python3 -m venv /opt/server && /opt/server/bin/pip install --quiet --no-cache-dir grpcio-health-checking
COPY server.py /server.py
COPY probe.py /bin/grpc_health_probe
RUN chmod +x /bin/grpc_health_probe
USER 65532
CMD ["sleep", "infinity"]
