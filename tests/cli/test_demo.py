import signal
from pathlib import Path

import pytest

from tests.support.demo import running_demo


@pytest.mark.cluster
def test_the_demo_shows_its_table_and_leaves_no_process_even_if_killed(tmp_path):
    """tests/manual ends its demo with Ctrl-C."""
    with running_demo(tmp_path, signal.SIGKILL) as printed:
        lines = [" ".join(line.split()) for line in printed]
        assert Path(lines[-1].split()[1].removeprefix("KUBECONFIG=")).is_file()
    assert sum("IS_MASTER=true" in line for line in lines) == 1
    assert any("worker-b eu-west-1b worker K8S_NODE_ZONE=eu-west-1b" in line for line in lines)
    assert any(line.endswith("grpc port=50051 service=orders") for line in lines)
    assert [line for line in lines if "/" in line and line.endswith("x")] == [
        "cart 3/3/3 named before none 67% 1.0x",
        "cart 3/3/3 named after guarded 0% 1.0x",
        "catalog 1/4/4 named before PreferClose 0% 3.0x",
        "catalog 1/4/4 named after guarded 17% 1.5x",
        "orders 1/1/1 unknown before none 67% 1.0x",
        "orders 1/1/1 unknown after guarded 50% 1.5x",
    ]
    assert any(line.endswith("kept: transport-security") for line in lines)
    assert any(line.startswith("These are estimates.") for line in lines) and "measured" not in " ".join(lines)
