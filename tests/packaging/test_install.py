"""podwright as users get it: installed far from the checkout."""

import sys

import pytest

from tests.packaging.checkout import run
from tests.support import ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_so_serve_work(tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        origin = next(tmp_path.glob("*.whl")).as_uri()
    else:
        origin = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # older pip insists on a host
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", f"podwright[demo] @ {origin}", cwd=tmp_path)
    assert "K8S_NODE_ZONE=eu-west-1c" in run(tmp_path / "venv/bin/podwright", "demo", cwd=tmp_path)
    assert run(tmp_path / "venv/bin/kubectl-podwright", "--version", cwd=tmp_path).startswith("podwright 0.")
