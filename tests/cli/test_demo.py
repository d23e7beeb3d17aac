import os
import signal
import subprocess
from pathlib import Path

import pytest

from webhook.sandbox.process import podwright_command, wait_for


def processes_using(folder):
    listing = subprocess.run(["ps", "-ww", "-eo", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if str(folder) in line]


@pytest.mark.cluster
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_the_demo_shows_its_table_and_leaves_no_process(tmp_path, ending):
    own_kubeconfig = tmp_path / "users-own"
    environment = {**os.environ, "TMPDIR": str(tmp_path), "KUBECONFIG": str(own_kubeconfig)}
    with subprocess.Popen(
        [*podwright_command(), "demo", "--keep"], stdout=subprocess.PIPE, text=True, env=environment
    ) as demo:
        try:
            lines = []
            for line in demo.stdout:
                lines.append(" ".join(line.split()))
                if line.startswith("export"):
                    break
            assert len(processes_using(tmp_path)) == 5
            assert Path(lines[-1].split()[1].removeprefix("KUBECONFIG=")).is_file()
        finally:
            demo.send_signal(ending)
    wait_for("the processes to end", lambda: not processes_using(tmp_path), 10)
    assert not own_kubeconfig.exists()
    assert ending == signal.SIGKILL or not list(tmp_path.iterdir())
    assert sum("IS_MASTER=true" in line for line in lines) == 1
    assert any("worker-b eu-west-1b worker K8S_NODE_ZONE=eu-west-1b" in line for line in lines)
    assert any(line.endswith("grpc port=50051 service=orders") for line in lines)
    assert [line for line in lines if "/" in line and line.endswith("x")] == [
        "catalog 1/4/4 before PreferClose 0% 3.0x",
        "catalog 1/4/4 after guarded 17% 1.5x",
        "orders 1/1/1 before none 67% 1.0x",
        "orders 1/1/1 after guarded 0% 1.0x",
    ]
    assert any(line.endswith("kept: transport-security") for line in lines)
