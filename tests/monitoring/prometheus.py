"""A real Prometheus on loopback that scrapes a local install and its API server."""

import json
import time
from urllib.parse import urlencode

from webhook.demo.binaries import fetch
from webhook.demo.install import status_page
from webhook.demo.process import free_port, wait_for


class Prometheus:
    def __init__(self, install, rules):
        plane, folder = install.plane, install.directory
        self.port, self.started = free_port(), time.time()
        api_server = {
            "job_name": "apiserver",
            "scheme": "https",
            "static_configs": [{"targets": [f"127.0.0.1:{plane.port}"]}],
            "tls_config": {"ca_file": str(plane.directory / "ca.pem")},
            "authorization": {"credentials": json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]},
            "metric_relabel_configs": [{"source_labels": ["__name__"], "regex": ".*webhook.*", "action": "keep"}],
            "scrape_interval": "2s",
        }
        podwright = {"job_name": "podwright", "static_configs": [{"targets": [f"127.0.0.1:{install.metrics_port}"]}]}
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.json"],
            "scrape_configs": [podwright, api_server],
        }
        (folder / "rules.json").write_text(json.dumps(rules))
        (folder / "prometheus.json").write_text(json.dumps(settings))
        flags = {
            "config.file": folder / "prometheus.json",
            "storage.tsdb.path": folder / "tsdb",
            "web.listen-address": f"127.0.0.1:{self.port}",
        }
        command = [fetch("prometheus 2.*") / "prometheus", *(f"--{flag}={value}" for flag, value in flags.items())]
        process = plane.run("prometheus", command)
        wait_for("Prometheus", lambda: process.check_alive() or status_page(self.port, "/-/ready")[0] == 200)
        wait_for("both scrapes", lambda: self.now("sum(up) == 2"), 30)

    def ask(self, route, parameters=()):
        status, body = status_page(self.port, f"/api/v1/{route}?{urlencode(parameters)}")
        assert status == 200, (parameters, body)
        return json.loads(body)["data"]

    def now(self, query):
        return self.ask("query", {"query": query})["result"]

    def so_far(self, query):
        """The labels of each series that has had a number since the start."""
        found = self.ask("query_range", {"query": query, "start": self.started, "end": time.time(), "step": 0.5})
        return [each["metric"] for each in found["result"] if any(value != "NaN" for _, value in each["values"])]

    def rules(self):
        """Each rule by name, as an evaluation that began after this call left it."""

        def groups():
            return self.ask("rules")["groups"]

        for _ in range(2):
            last = [group["lastEvaluation"] for group in groups()]
            wait_for("an evaluation", lambda last=last: [group["lastEvaluation"] for group in groups()] != last, 20)
        return {rule["name"]: rule for group in groups() for rule in group["rules"]}
