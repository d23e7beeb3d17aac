"""Dockerfiles that fetch the probe binary."""

from webhook.files.sources.reading import read_inputs

MODULE = "github.com/grpc-ecosystem/grpc-health-probe"
URL = f"https://{MODULE}/releases/download/v0.4.40/grpc_health_probe-linux-amd64"
TOOL = "/bin/grpc_health_probe"
GET = f"wget -qO {TOOL} {URL}"


def read(folder, data):
    (folder / "Dockerfile").write_bytes(data if isinstance(data, bytes) else data.encode())
    (dockerfile,) = read_inputs([str(folder / "Dockerfile")]).contents
    return dockerfile
