"""Check, then build everything, and only then push."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.release import files
from scripts.release.commands import say
from scripts.release.image import build_image, check_base, own_platform
from scripts.release.plan import Plan, make_plan
from scripts.release.registry import Registry
from scripts.tool import ROOT
from webhook.errors import UserError


def release(plan: Plan, work: Path, folder: Path) -> None:
    registry = Registry(plan) if plan.registry else None
    if registry:
        registry.log_in(work)
        registry.check()
        platforms = plan.platforms or [own_platform()]
        for platform in platforms:
            check_base(plan.base, platform)

    say(f"Building podwright {plan.version}")
    source = work / "source"
    files.export_source(ROOT, source)
    wheel = files.build_packages(source, folder)
    files.write_wheel_sbom(wheel, source / "requirements.lock", plan.version, work / "wheel")

    image_values = {"repository": plan.image} if plan.image else {}
    if registry:
        image = build_image(plan, platforms, source, work, folder)
        image_values["digest"] = image.digest
    chart = files.build_chart(source, image_values, folder)
    files.write_manifests(source, chart)
    checksums = files.write_checksums(folder)

    if registry:
        registry.sign_file(checksums)
        registry.publish(image, chart)
    elif not plan.image:
        say("With neither REGISTRY nor IMAGE, the chart and the manifests name a placeholder image")


def main() -> None:
    os.environ["SYFT_CHECK_FOR_APP_UPDATE"] = "false"
    plan = make_plan(ROOT, os.environ)
    destination = ROOT / "dist" / plan.version
    destination.parent.mkdir(exist_ok=True)
    # Beside the destination, so that an earlier release is replaced only by a whole one.
    with TemporaryDirectory() as work, TemporaryDirectory(dir=destination.parent) as staging:
        folder = Path(staging, "files")
        release(plan, Path(work), folder)
        shutil.rmtree(destination, ignore_errors=True)
        folder.rename(destination)
    for file in sorted(destination.iterdir()):
        print(file.relative_to(ROOT))


if __name__ == "__main__":
    try:
        main()
    except (UserError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
