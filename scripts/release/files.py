"""The files of a release."""

import hashlib
import re
import shutil
import sys
import zipfile
from pathlib import Path

import yaml

from scripts.release.commands import run
from scripts.tool import tool
from webhook.errors import UserError
from webhook.names import INSTALL_NAME, INSTALL_NAMESPACE


def export_source(root: Path, source: Path) -> None:
    """Only what git tracks, so that no key or note that lies about can be shipped."""
    for name in run("list the source", "git", "ls-files", "-z", cwd=root).split("\0")[:-1]:
        if (root / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, source / name, follow_symlinks=False)
    run("write the version into the chart", sys.executable, "-B", "-m", "scripts.render_manifests", cwd=source)


def build_packages(source: Path, folder: Path) -> Path:
    """The wheel is built from the sdist, which proves that whole. The backend is the locked one."""
    run("build the packages", sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


def write_sbom(target: str, name: str, version: str, file: Path) -> None:
    identity = f"--source-name={name}", f"--source-version={version}"
    run("write an SBOM", tool("syft"), "scan", target, *identity, f"--output=spdx-json={file}")


def write_wheel_sbom(wheel: Path, lock: Path, version: str, work: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(work)
    shutil.copy(lock, work / "requirements.txt")  # the name that syft looks for
    write_sbom(f"dir:{work}", wheel.name, version, wheel.with_name(f"podwright-{version}.spdx.json"))


def build_chart(source: Path, image: dict[str, str], folder: Path) -> Path:
    values = source / "manifests/chart/values.yaml"
    text = values.read_text()
    section = yaml.safe_dump({"image": yaml.safe_load(text)["image"] | image}, sort_keys=False)
    # Only this section is written anew, since `helm show values` should keep the comments of the others.
    comment = "# A digest wins over a tag. With neither, the tag is the chart's appVersion.\n"
    text, count = re.subn(r"(?m)(^#.*\n)*^image:\n(^ .*\n)+", comment + section, text)
    if count != 1:
        raise UserError("cannot find the `image:` section of the chart's values.yaml")
    values.write_text(text)
    run("package the chart", tool("helm"), "package", values.parent, "--destination", folder)
    return next(folder.glob("*.tgz"))


def write_manifests(source: Path, chart: Path) -> None:
    objects = run("render the chart", tool("helm"), "template", INSTALL_NAME, chart, "-n", INSTALL_NAMESPACE)
    chart.with_suffix(".yaml").write_text((source / "manifests/namespace.yaml").read_text() + objects)


def write_checksums(folder: Path) -> Path:
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(folder.iterdir())]
    checksums = folder / "SHA256SUMS"
    checksums.write_text("".join(lines))
    return checksums
