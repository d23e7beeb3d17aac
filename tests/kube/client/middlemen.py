"""What stands between a client and the real API server: proxies, a gateway and an identity provider."""

import base64
import http.client
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

PROXY_LOGIN = "me:p@ss"


@contextmanager
def serving(handler, tls_folder=None, **state):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.port, server.calls = True, server.server_address[1], 0
        vars(server).update(state)
        if tls_folder:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "certificate.pem", tls_folder / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def tunnel(handler):
    """Always to the API server, whatever was asked for."""
    handler.server.calls += 1
    with suppress(OSError), socket.create_connection(("127.0.0.1", handler.server.plane.port)) as far:
        other_end = {far: handler.connection, handler.connection: far}
        while ready := select.select(other_end, [], [], 30)[0]:
            if not (data := ready[0].recv(65536)):
                return
            other_end[ready[0]].sendall(data)


class Socks(socketserver.StreamRequestHandler):
    def handle(self):
        for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):  # no login; connected
            self.connection.recv(512)
            self.connection.sendall(reply)
        tunnel(self)


class Http(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, body=b"", content_type="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Proxy(Http):
    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(PROXY_LOGIN.encode()).decode()}":
            self.answer(407)
            return
        self.answer(200)
        tunnel(self)


class Gateway(Http):
    """Serves the cluster under /k8s/one, as Rancher does, after giving each of `refusals` once."""

    def do_GET(self):
        body, plane = self.body(), self.server.plane
        self.server.calls += 1
        if self.server.refusals:
            status, headers = self.server.refusals.pop(0)
            self.answer(status, b"{}", **headers)
        elif self.path.startswith("/k8s/one/"):
            trust = ssl.create_default_context(cafile=plane.directory / "ca.pem")
            upstream = http.client.HTTPSConnection("127.0.0.1", plane.port, context=trust)
            upstream.request(self.command, self.path.removeprefix("/k8s/one"), body, dict(self.headers))
            response = upstream.getresponse()
            self.answer(response.status, response.read(), response.headers["Content-Type"])
        else:
            self.answer(404)

    do_POST = do_GET


class IdentityProvider(Http):
    """Each refresh token works once."""

    def do_GET(self):
        self.answer(200, json.dumps({"token_endpoint": f"http://127.0.0.1:{self.server.port}/token"}).encode())

    def do_POST(self):
        if parse_qs(self.body().decode())["refresh_token"] != [f"refresh-{self.server.calls}"]:
            self.answer(400, b'{"error": "invalid_grant"}')
            return
        self.server.calls += 1
        tokens = {"access_token": "unused", "id_token": self.server.id_token}
        self.answer(200, json.dumps(tokens | {"refresh_token": f"refresh-{self.server.calls}"}).encode())
