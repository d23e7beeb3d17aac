"""Two real replicas, between a load balancer that can lose a call and a proxy that can delay their watch."""

import contextlib
import http.client
import itertools
import json
import queue
import ssl
import threading
import time
from http.server import ThreadingHTTPServer

from tests.support import sum_samples
from tests.support.neighbours import JsonHandler
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import free_port, wait_for
from webhook.kube.client.paths import path


class _TakingTurns(JsonHandler):
    def do_POST(self):
        body, pair = self.rfile.read(int(self.headers["Content-Length"])), self.server.pair
        first = next(pair.turns)
        for port in pair.ports[first], pair.ports[1 - first]:
            replica = http.client.HTTPSConnection("127.0.0.1", port, context=self.server.trust)
            with contextlib.closing(replica), contextlib.suppress(OSError):
                replica.request("POST", self.path, body)
                answer = replica.getresponse().read()
                return self.send_error(502) if pair.loses(json.loads(body)["request"]) else self.answer(answer)
        return self.send_error(503)


class _ApiProxy(JsonHandler):
    protocol_version, disable_nagle_algorithm, upstream = "HTTP/1.1", True, None

    def forward(self):
        pair, body = self.server.pair, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pair.requests.append((self.command, self.path))
        self.upstream = self.upstream or http.client.HTTPSConnection(
            "127.0.0.1", pair.plane.port, context=self.server.trust
        )
        self.upstream.request(self.command, self.path, body, dict(self.headers))
        response, chunks = self.upstream.getresponse(), queue.Queue()
        of_pending_pods = "watch=" in self.path and "spec.nodeName%3D&" in f"{self.path}&"

        def read():
            with contextlib.suppress(OSError, http.client.HTTPException):
                while chunk := response.read1():
                    chunks.put((time.monotonic() + (pair.lag if of_pending_pods else 0), chunk))
            response.close()
            chunks.put(None)

        threading.Thread(target=read, daemon=True).start()
        self.send_response(response.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for due, chunk in iter(chunks.get, None):
            time.sleep(max(0, due - time.monotonic()))
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PATCH = do_DELETE = forward


class _QuietServer(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Replicas are killed in mid-request."""


class TwoReplicas(LocalInstall):
    lag = 0  # of the watch of pending pods, in seconds

    def start(self):
        super().start()
        plane = self.plane
        self.turns, self.requests, self.loses = itertools.cycle([0, 1]), [], lambda _request: False
        self.ports, self.status_ports = [self.port, free_port()], [self.metrics_port, free_port()]
        ours, here = self.directory, plane.directory
        self._servers = [
            balancer := self._serve(_TakingTurns, ours / "tls.crt", ours / "tls.key", ours / "ca.crt"),
            proxy := self._serve(_ApiProxy, here / "certificate.pem", here / "key.pem", here / "ca.pem"),
        ]
        self.kubeconfig.write_text(self.kubeconfig.read_text().replace(f":{plane.port}", f":{proxy.server_port}"))
        self.replicas = [self.process, plane.run("second", self.serve_command(self.ports[1], self.status_ports[1]))]
        self.restart(0)
        url = path("mutatingwebhookconfigurations", name="podwright")
        balanced = json.dumps(plane.cluster.get(url)).replace(f":{self.port}/", f":{balancer.server_port}/")
        plane.cluster.send("PUT", url, body=json.loads(balanced))
        return self

    def _serve(self, handler, certificate, key, ca):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server = _QuietServer(("127.0.0.1", 0), handler)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.pair, server.trust = self, ssl.create_default_context(cafile=ca)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    def restart(self, index):
        self.replicas[index].kill()
        self.replicas[index].start()
        wait_for("both replicas", lambda: all(status_page(port, "/readyz")[0] == 200 for port in self.status_ports))

    def total(self, name, **labels):
        return sum(sum_samples(status_page(port, "/metrics")[1], name, **labels) for port in self.status_ports)

    def dry_runs_in(self, space):
        return sum(f"/{space.name}/pods/podwright-rehearsal?" in url for _, url in list(self.requests))

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
