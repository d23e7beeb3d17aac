#!/opt/server/bin/python
"""A working stand-in for grpc_health_probe, which no package source of this project carries."""

import argparse
import sys

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

parser = argparse.ArgumentParser()
parser.add_argument("-addr", required=True)
port = parser.parse_args().addr.rpartition(":")[2]
with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
    answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=3)
sys.exit(0 if answer.status == answer.SERVING else 4)
