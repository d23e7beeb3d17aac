"""Render manifests/podwright.yaml from the chart. A test fails when the two drift."""

import subprocess
from pathlib import Path

from webhook.policy.names import INSTALL_NAME, INSTALL_NAMESPACE
from webhook.sandbox.binaries import fetch

MANIFESTS = Path(__file__).parent.parent / "manifests"
RENDERED = MANIFESTS / "podwright.yaml"


def helm(major: int = 4) -> Path:
    return fetch(f"kubernetes-helm {major}.*") / "helm"


def template(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(helm()), "template", INSTALL_NAME, str(MANIFESTS / "chart"), "-n", INSTALL_NAMESPACE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def render() -> str:
    result = template()
    if result.returncode:
        raise SystemExit(result.stderr)
    lines = [line for line in result.stdout.splitlines(keepends=True) if line.strip()]  # Helm releases differ in these
    return "# Rendered from the chart by `make manifests`. Do not edit.\n" + "".join(lines)


if __name__ == "__main__":
    RENDERED.write_text(render())
