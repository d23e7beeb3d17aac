"""Building the image into OCI layouts on disk, so that its digest is known before anything is pushed."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from scripts.release.commands import run, say
from scripts.release.files import write_sbom
from scripts.release.plan import Plan
from webhook.errors import UserError


@dataclass(frozen=True)
class Image:
    layout: Path
    digest: str  # of the index of all platforms


def own_platform() -> str:
    host = json.loads(run("build an image", "buildah", "info"))["host"]
    return f"{host['os']}/{host['arch']}"


def check_base(base: str, platform: str) -> None:
    """Given a base of another architecture, buildah only warns. Running it also shows that emulation is there."""
    machine = _run_in(f"run {base} for {platform}", [f"--platform={platform}", base], "uname", "-m")
    actual = "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    if actual != platform:
        raise UserError(f"{base} has no image for {platform}, only for {actual}")


def build_image(plan: Plan, platforms: list[str], source: Path, work: Path, folder: Path) -> Image:
    """Also writes each platform's SBOM into `folder`."""
    index, layout = f"localhost/podwright-{uuid.uuid4().hex}", work / "image"
    run("start an image index", "buildah", "manifest", "create", index)
    try:
        for platform in platforms:
            say(f"Building the image for {platform}")
            architecture = platform.removeprefix("linux/")
            built = work / architecture
            run("export the image", "buildah", "push", _build(plan, platform, source, work), f"oci:{built}")
            sbom = folder / f"podwright-{plan.version}-image-{architecture}.spdx.json"
            write_sbom(f"oci-dir:{built}", plan.image, plan.version, sbom)
            run("add to the image index", "buildah", "manifest", "add", index, f"oci:{built}")
        run("export the image index", "buildah", "manifest", "push", "--all", "--format=oci", index, f"oci:{layout}")
    finally:
        run("remove the image index", "buildah", "manifest", "rm", index)
    [entry] = json.loads((layout / "index.json").read_text())["manifests"]
    return Image(layout, entry["digest"])


def _build(plan: Plan, platform: str, source: Path, work: Path) -> str:
    labels = {"title": "podwright", "version": plan.version, "revision": plan.commit, "licenses": "Apache-2.0"}
    flags = [f"--label=org.opencontainers.image.{name}={value}" for name, value in labels.items()]
    id_file = work / "id"
    flags += ["--layers", f"--platform={platform}", f"--build-arg=BASE={plan.base}", f"--iidfile={id_file}"]
    run(f"build the image for {platform}", "buildah", "build", *flags, source)
    image_id = id_file.read_text().removeprefix("sha256:")
    _run_in(f"run the image for {platform}", ["--pull-never", image_id], "podwright", "--version")
    return image_id


def _run_in(purpose: str, image: list[str], *command: str) -> str:
    container = run(purpose, "buildah", "from", *image).strip()
    try:
        return run(purpose, "buildah", "run", container, *command).strip()
    finally:
        run("remove a container", "buildah", "rm", container)
