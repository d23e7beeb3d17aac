"""A repository with a chart and a Dockerfile, from `migrate` to a Ready pod whose image has no probe binary."""

import os
import shutil
from pathlib import Path

from scripts.render_manifests import helm
from tests.e2e.node import shell
from tests.objects import first_container
from tests.support import podwright
from webhook.demo.binaries import cache_directory
from webhook.kube.objects import is_ready

IMAGE = "lab.local/orders:1"


def build_and_import(folder, archive):
    buildah = "buildah", "--root", cache_directory() / "lab/storage", "--runroot", cache_directory() / "lab/run"
    shell(*buildah, "bud", "--isolation=chroot", "--pull-never", "--format=docker", "-t", IMAGE, folder)
    shell(*buildah, "push", IMAGE, f"docker-archive:{archive}:{IMAGE}")
    shell("ctr", "-n", "k8s.io", "images", "import", archive)


def test_a_repository_ends_without_the_binary(release, new_space, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{helm().parent}:{os.environ['PATH']}")
    folder, space = shutil.copytree(Path(__file__).parent / "repository", tmp_path / "repository"), new_space({})
    assert podwright("remove-binary", "--write", ".", cwd=folder).returncode == 1
    for command in ("migrate", "--write"), ("remove-binary", "--write"), ("remove-binary", "--check"):
        result = podwright(*command, ".", cwd=folder)
        assert result.returncode == 0, result.stderr
    assert "port: {{ .Values.port }}" in (folder / "chart/templates/deployment.yaml").read_text()

    build_and_import(folder, tmp_path / "image.tar")
    shell(helm(), f"--kubeconfig={release.plane.kubeconfig}", "-n", space.name, "install", "orders", folder / "chart")
    [pod] = space.wait_for_pods(1, is_ready)
    assert first_container(pod)["readinessProbe"]["grpc"]["port"] == 50051  # in a namespace that never opted in
    search = "find", "/", "-xdev", "(", "-name", "grpc_health_probe*", "-o", "-path", "/app/*", ")"
    assert space.kubectl("exec", pod["metadata"]["name"], "--", *search, check=False).stdout == "/app/server.py\n"
