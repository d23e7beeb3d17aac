"""`make release` to a real registry on loopback, and what a user then does with it. Run by `make test-release`."""

import json
import os
import socket
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from scripts.release.image import own_platform
from scripts.tool import tool
from tests.packaging.checkout import Checkout, locked_packages, run, sbom_packages
from webhook.demo.binaries import cache_directory
from webhook.demo.process import Process, free_port, wait_for
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAMESPACE

VERSION = "7.8.9"
USER, PASSWORD = "owner", "throwaway"
HTPASSWD = "owner:$2b$04$YjOq2gSwiGhhfgwG1AJ3CORCTZfkPLjmN4352psESJZvYF.gCBkxS"
STORAGE = '[storage]\ndriver = "{GraphDriverName}"\ngraphroot = "{GraphRoot}"\nrunroot = "{RunRoot}"\n'


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A registry that asks for a password."""
    folder, port = tmp_path_factory.mktemp("registry"), free_port()
    (folder / "htpasswd").write_text(HTPASSWD)
    config = {
        "version": 0.1,
        "http": {"addr": f"127.0.0.1:{port}"},
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    process = Process(["docker-registry", "serve", folder / "config.yaml"], folder / "registry.log").start()

    def listens():
        process.check_alive()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for("the registry", listens)
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()


@pytest.fixture(scope="module")
def owner(host, tmp_path_factory):
    """The owner's machine: a checkout, two keys, and buildah on the lab's storage, whose base is in the registry."""
    home, lab = tmp_path_factory.mktemp("home"), cache_directory() / "lab"
    store = json.loads(run("buildah", "--root", lab / "storage", "--runroot", lab / "run", "info"))["store"]
    (home / "storage.conf").write_text(STORAGE.format(**store))
    (home / "registries.conf").write_text(f'[[registry]]\nlocation = "{host}"\ninsecure = true\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(home / "storage.conf"))
        patch.setenv("CONTAINERS_REGISTRIES_CONF", str(home / "registries.conf"))
        patch.setenv("BUILDAH_ISOLATION", "chroot")
        patch.setenv("DOCKER_CONFIG", str(home))
        patch.setenv("HELM_REGISTRY_CONFIG", str(home / "config.json"))
        run(tool("crane"), "auth", "login", host, "-u", USER, "-p", PASSWORD)
        run("buildah", "push", "lab.local/base:1", f"docker://{host}/base:1")
        for name in "own", "other":
            command = tool("cosign"), "generate-key-pair", f"--output-key-prefix={home / name}"
            run(*command, env={"COSIGN_PASSWORD": "for the key"})
        checkout = Checkout(tmp_path_factory.mktemp("checkout"), VERSION)
        checkout.git("tag", f"v{VERSION}")

        def release(folder, **changes):
            """With the variables that the release workflow sets, and no login but theirs."""
            variables = {
                "TAG": f"v{VERSION}",
                "BASE": f"{host}/base:1",
                "DOCKER_CONFIG": str(home / "absent"),
                "HELM_REGISTRY_CONFIG": str(home / "absent/config.json"),
                "REGISTRY": f"{host}/{folder}",
                "REGISTRY_USER": USER,
                "REGISTRY_PASSWORD": PASSWORD,
                "COSIGN_KEY": "env://COSIGN_PRIVATE_KEY",
                "COSIGN_PRIVATE_KEY": (home / "own.key").read_text(),
                "COSIGN_PASSWORD": "for the key",
            }
            return checkout.release(variables | changes)

        yield SimpleNamespace(home=home, checkout=checkout, release=release)


@pytest.fixture(scope="module")
def released(host, owner):
    result = owner.release("team")
    assert result.returncode == 0, result.stderr
    digest = run(tool("crane"), "digest", f"{host}/team/podwright:{VERSION}").strip()
    return SimpleNamespace(
        image=f"{host}/team/podwright@{digest}", chart=f"{host}/team/charts/podwright", dist=owner.checkout.dist
    )


def verify(command, key, *arguments):
    # Go sends all but loopback to this proxy, where nothing listens: no outside service can take part.
    env = os.environ | {"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "", "no_proxy": ""}
    flags = f"--key={key}", "--insecure-ignore-tlog"
    return subprocess.run([tool("cosign"), command, *flags, *arguments], env=env, capture_output=True, text=True)


def installed_image(plane):
    deployment = plane.cluster.get(path("deployments", INSTALL_NAMESPACE, "podwright"))
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def test_only_the_owners_key_verifies(owner, released):
    checksums = released.dist / "SHA256SUMS"
    for command, *arguments in [
        ("verify", released.image),
        ("verify", f"{released.chart}:{VERSION}"),
        ("verify-blob", f"--bundle={checksums}.sigstore.json", checksums),
    ]:
        own, other = (verify(command, owner.home / key, *arguments) for key in ("own.pub", "other.pub"))
        assert own.returncode == 0, own.stderr
        assert other.returncode != 0 and "signature" in other.stderr, other.stderr


def test_the_checksums_cover_the_files_and_the_pushed_chart(released, tmp_path):
    checked = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=released.dist).splitlines()
    assert set(checked) == {f"{file.name}: OK" for file in released.dist.glob("podwright-*")}
    run(tool("helm"), "pull", f"oci://{released.chart}", "--version", VERSION, "--plain-http", cwd=tmp_path)
    name = f"podwright-{VERSION}.tgz"
    assert (tmp_path / name).read_bytes() == (released.dist / name).read_bytes()


def test_the_pushed_image_runs_and_is_what_its_sbom_says(owner, released):
    [entry] = json.loads(run(tool("crane"), "manifest", released.image))["manifests"]
    assert "{os}/{architecture}".format(**entry["platform"]) == own_platform()
    config = json.loads(run(tool("crane"), "config", f"--platform={own_platform()}", released.image))["config"]
    assert config["User"] == "65532:65532"
    assert config["Labels"]["org.opencontainers.image.revision"] == owner.checkout.git("rev-parse", "HEAD")

    container = run("buildah", "from", "--pull-always", released.image).strip()
    try:
        assert run("buildah", "run", container, "podwright", "--version") == f"podwright {VERSION}\n"
        libc = run("buildah", "run", container, "dpkg-query", "--show", "--showformat=${Version}", "libc6")
    finally:
        run("buildah", "rm", container)
    listed = sbom_packages(released.dist / f"podwright-{VERSION}-image-{entry['platform']['architecture']}.spdx.json")
    assert listed >= locked_packages(marked=False) | {("podwright", VERSION), ("libc6", libc)}
    assert "libnftables1" in dict(listed)


def test_the_chart_and_the_manifests_install_the_signed_image(released, plane):
    helm = tool("helm"), f"--kubeconfig={plane.kubeconfig}", "-n", INSTALL_NAMESPACE
    chart = f"oci://{released.chart}", "--version", VERSION, "--plain-http"
    manifests = released.dist / f"podwright-{VERSION}.yaml"
    plane.kubectl("apply", "-f", manifests)
    assert installed_image(plane) == released.image
    plane.kubectl("delete", "-f", manifests, "--selector=app.kubernetes.io/name=podwright")

    run(*helm, "install", "podwright", *chart)
    [listed] = json.loads(run(*helm, "list", "--output=json"))
    assert (listed["status"], listed["chart"], listed["app_version"]) == ("deployed", f"podwright-{VERSION}", VERSION)
    assert installed_image(plane) == released.image


def test_a_version_is_released_once(owner, released):
    result = owner.release("team")
    assert result.returncode == 2 and "is already released" in result.stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"COSIGN_PASSWORD": "wrong"}, "cannot use COSIGN_KEY"),
        ({"REGISTRY_PASSWORD": "wrong"}, "cannot read the registry"),
        ({"REGISTRY": "127.0.0.1:1"}, "cannot read the registry"),
        ({"PLATFORMS": "linux/s390x"}, "has no image for linux/s390x"),
    ],
)
def test_a_release_that_cannot_be_whole_pushes_nothing(host, owner, changes, cause):
    result = owner.release("refused", **changes)
    assert result.returncode == 2 and cause in result.stderr.partition("error: ")[2], result.stderr
    assert "refused" not in run(tool("crane"), "catalog", host)
