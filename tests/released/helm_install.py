"""A Helm release of any checkout's chart, with that checkout's `serve` as a local process."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime

from scripts.render_manifests import helm
from webhook.core.certificates import issue
from webhook.core.install.find import stored_config
from webhook.demo.install import CANARY_NAMESPACE, LocalInstall
from webhook.names import ENABLED, INSTALL_NAME, INSTALL_NAMESPACE

# No pod runs here, so a post-renderer points the webhooks at the local process. It changes nothing else.
POST_RENDERER = """
import sys, yaml
objects = list(filter(None, yaml.safe_load_all(sys.stdin)))
for webhook in (each for obj in objects for each in obj.get("webhooks", ())):
    webhook["clientConfig"] = {"url": sys.argv[1] + webhook["clientConfig"]["service"]["path"], "caBundle": sys.argv[2]}
yaml.safe_dump_all(objects, sys.stdout)
"""


class HelmInstall(LocalInstall):
    def __init__(self, plane, major):
        super().__init__(plane)
        self.major = major
        self.directory.mkdir()
        issued = issue(["127.0.0.1"], datetime.now(UTC))
        for name, content in zip(("ca.crt", "tls.crt", "tls.key"), issued, strict=True):
            (self.directory / name).write_bytes(content)
        self._post_renderer = self._post_renderer_flags(f"https://127.0.0.1:{self.port}", b64encode(issued.ca).decode())
        plane.add_namespace(CANARY_NAMESPACE, {ENABLED: "true"})

    def _post_renderer_flags(self, *arguments):
        plugin = self.directory / "plugins/local"
        plugin.mkdir(parents=True)
        (plugin / "render.py").write_text(POST_RENDERER)
        if self.major == 4:  # it takes only a plugin
            description = {"apiVersion": "v1", "type": "postrenderer/v1", "name": "local", "version": "1.0.0"}
            description |= {
                "runtime": "subprocess",
                "runtimeConfig": {"platformCommand": [{"command": sys.executable}]},
            }
            (plugin / "plugin.yaml").write_text(json.dumps(description))
        program = "local" if self.major == 4 else sys.executable
        return [
            f"--post-renderer={program}",
            *(f"--post-renderer-args={each}" for each in (plugin / "render.py", *arguments)),
        ]

    def helm(self, verb, checkout, *flags):
        self._run_helm(verb, checkout / "manifests/chart", *self._post_renderer, *flags)

    def roll_back(self):
        self._run_helm("rollback")

    def _run_helm(self, verb, *arguments):
        command = [helm(self.major), verb, INSTALL_NAME, *arguments, "-n", INSTALL_NAMESPACE]
        command.append(f"--kubeconfig={self.plane.kubeconfig}")
        env = os.environ | {"HELM_PLUGINS": str(self.directory / "plugins")}
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr

    def serve(self, checkout):
        self.config_file.write_text(stored_config(self.plane.cluster, INSTALL_NAMESPACE))
        self.kubeconfig = self.plane.kubeconfig_for(INSTALL_NAMESPACE, INSTALL_NAME)
        env = "env", f"PYTHONPATH={checkout}"
        find_package = [*env, sys.executable, "-P", "-c", "import webhook; print(webhook.__file__)"]
        assert subprocess.check_output(find_package, text=True).startswith(f"{checkout}/webhook/")
        command = [*self.serve_command(self.port, self.metrics_port), "--drain-seconds=0"]
        self.process = self.plane.run(self.directory.name, [*env, *command])
        self.wait_until_working()

    def shut_down(self):
        """As a rollout does, so that the Lease is released."""
        self.process.child.terminate()
        self.process.child.wait(30)
        self.stop()
