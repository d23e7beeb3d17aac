"""A real node beside the sandbox's control plane: containerd, kubelet and kube-proxy. See lab/run."""

import json
import os
import subprocess
from pathlib import Path

from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import is_ready

NODE = "10.77.0.1"
ZONE = "eu-west-1a"
ZONE_ID = "euw1-az1"
SERVER_IMAGE = "lab.local/server:1"
NEXT_SERVER_IMAGE = "lab.local/server:2"

CONTAINERD = """
version = 2
root = "{state}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{state}/cni" }}
"""
IPAM = {"type": "host-local", "ranges": [[{"subnet": "10.88.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}
CNI = {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "isGateway": True, "ipam": IPAM}]}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "resolvConf": "",
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


def shell(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def lab_control_plane():
    assert os.environ.get("LAB_IMAGES"), "run these through `make e2e`, which makes the private network"
    flags = ["--bind-address=0.0.0.0", f"--advertise-address={NODE}", "--endpoint-reconciler-type=lease"]
    return ControlPlane(control_plane_binaries(DEFAULT_VERSION), flags, [NODE, "10.96.0.1"])


def start_node(plane):
    state = plane.directory
    (state / "cni").mkdir()
    (state / "cni/lab.conflist").write_text(json.dumps(CNI))
    (state / "containerd.toml").write_text(CONTAINERD.format(state=state, image=SERVER_IMAGE))
    (state / "kubelet.json").write_text(json.dumps(KUBELET))
    plane.run("containerd", ["containerd", "--config", state / "containerd.toml"])
    wait_for("containerd", Path("/run/containerd/containerd.sock").exists)
    for archive in Path(os.environ["LAB_IMAGES"]).iterdir():
        shell("ctr", "-n", "k8s.io", "images", "import", archive)
    shell("ctr", "-n", "k8s.io", "images", "tag", SERVER_IMAGE, NEXT_SERVER_IMAGE)

    common = (f"--kubeconfig={plane.kubeconfig}", f"--hostname-override={NODE}")
    labels = f"{names.ZONE}={ZONE},{names.REGION}=eu-west-1,topology.k8s.aws/zone-id={ZONE_ID}"
    plane.run_program(
        "kubelet", *common, f"--config={state}/kubelet.json", f"--node-ip={NODE}", f"--node-labels={labels}"
    )
    machine_wide = ("max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait")
    plane.run_program("kube-proxy", *common, *(f"--conntrack-{setting}=0" for setting in machine_wide))
    url = path("nodes", name=NODE)
    wait_for("the node", lambda: is_ready(plane.cluster.find(url) or {}))
    plane.cluster.merge(url, {"spec": {"taints": []}})
