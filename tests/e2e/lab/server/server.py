"""A gRPC health server. Env sets its behaviour under names that give the static rules nothing to see."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
time.sleep(int(os.environ.get("SLOW", "0")))
service = health.HealthServicer()
options = [("grpc.max_connection_age_ms", 3000)] if os.environ.get("RECIPE") else []
server = grpc.server(ThreadPoolExecutor(2), options=options)
health_pb2_grpc.add_HealthServicer_to_server(service, server)
server.add_insecure_port("127.0.0.1:50051" if os.environ.get("PRIVATE") else "0.0.0.0:50051")
status = health_pb2.HealthCheckResponse
service.set("", status.NOT_SERVING)
service.set(socket.gethostname(), status.SERVING)  # lets a client tell which pod answered
server.start()


def drain(*_):
    service.enter_graceful_shutdown()
    time.sleep(1)
    os._exit(0)


if os.environ.get("RECIPE"):  # as docs/reference/recipes.md asks of a server
    signal.signal(signal.SIGTERM, drain)
while True:
    service.set("", status.NOT_SERVING if os.environ.get("SICK") or Path("/tmp/sick").exists() else status.SERVING)
    time.sleep(0.5)
