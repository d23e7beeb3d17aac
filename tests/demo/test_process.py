import socket
import subprocess
import sys

from webhook.demo import process
from webhook.demo.process import free_port


def test_another_process_gets_no_port_that_was_given_out_and_is_still_unused():
    port = free_port()
    script = f"import {process.__name__} as process; process.PORTS = [{port}]; process.free_port()"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "cannot listen on any port" in other.stderr
    with socket.create_server(("127.0.0.1", port)) as server:
        assert server.getsockname()[1] == port
