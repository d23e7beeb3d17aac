import json
import os
import subprocess

import pytest
import yaml

from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}

# A CA as older EKS and GKE clusters have it, with no key identifiers. It signs a server and the user carol.
OLD_CERTIFICATES = """
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
bare='subjectKeyIdentifier=none\\nauthorityKeyIdentifier=none\\n'
export OPENSSL_CONF=/dev/null
openssl req $key -keyout ca.key -subj /CN=old-ca |
  openssl x509 -req -signkey ca.key -out ca.crt -extfile <(printf "${bare}basicConstraints=CA:TRUE")
for name in old.test carol; do
  openssl req $key -keyout $name.key -subj /CN=$name |
    openssl x509 -req -CA ca.crt -CAkey ca.key -out $name.crt -extfile <(printf "${bare}subjectAltName=DNS:$name")
done
"""


@pytest.fixture(scope="package")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    subprocess.run(["bash", "-ec", OLD_CERTIFICATES], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="package")
def plane(old):
    flags = [f"--tls-sni-cert-key={old}/old.test.crt,{old}/old.test.key", f"--client-ca-file={old}/ca.crt"]
    with ControlPlane(control_plane_binaries(), flags) as plane:
        yield plane


class Machine:
    """A user's kubeconfig and environment, and the three ways to ask who they are."""

    def __init__(self, plane, folder, monkeypatch):
        self.plane, self.folder, self.setenv = plane, folder, monkeypatch.setenv
        admin = yaml.safe_load(plane.kubeconfig.read_text())
        self.cluster, self.token = admin["clusters"][0]["cluster"], admin["users"][0]["user"]["token"]
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        self.setenv("HOME", str(folder))
        self.setenv("PATH", f"{plane.binaries}{os.pathsep}{os.environ['PATH']}")
        self.setenv("KUBECONFIG", str(folder / "config"))

    def write(self, cluster=(), user=None, *, file="config", name="one", current="one"):
        config = {
            "clusters": [{"name": name, "cluster": self.cluster | dict(cluster)}],
            "users": [{"name": name, "user": {"token": self.token} if user is None else user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": current,
        }
        (self.folder / file).write_text(yaml.safe_dump(config))

    def plugin(self, script="", **status):
        """Each run adds a line to the file `runs`."""
        version = "client.authentication.k8s.io/v1"
        answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        file = self.folder / "plugin"
        file.write_text(f"#!/bin/sh\necho >>{self.folder}/runs\n{script}\nprintf %s '{answer}'\n")
        file.chmod(0o755)
        return {"exec": {"apiVersion": version, "command": "./plugin", "interactiveMode": "IfAvailable"}}

    def hide_kubectl(self):
        (self.folder / "bin").mkdir(exist_ok=True)
        self.setenv("PATH", str(self.folder / "bin"))

    def kubectl_says(self):
        command = [self.plane.binaries / "kubectl", "auth", "whoami", "-o", "json"]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
        return None if result.returncode else json.loads(result.stdout)["status"]["userInfo"]

    def podwright_says(self, **options):
        try:
            return Cluster(**options).send("POST", WHO_AM_I, body=REVIEW)["status"]["userInfo"]
        except ClusterError as error:
            self.error = str(error)
            return None


@pytest.fixture
def machine(plane, tmp_path, monkeypatch):
    return Machine(plane, tmp_path, monkeypatch)
