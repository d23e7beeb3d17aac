"""The leader's port for meters: who may report, and asking those that may."""

import asyncio
import logging
import os
import resource
import socket
import ssl
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, NamedTuple

from webhook.core.certificates import issue, load_pair
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.metrics import METER_LOGINS
from webhook.names import METER, METER_AUDIENCE
from webhook.zones.meter.connection import Connection
from webhook.zones.meter.protocol import LONGEST_LINE, Login, Report, Request

log = logging.getLogger(__name__)

LOGIN_SECONDS, ANSWER_SECONDS = 20, 5
LONGEST_LOGIN = 16 * 1024
MOST_STRANGERS = 128  # connections that have not logged in yet
TOKEN_REVIEWS_AT_ONCE = 4
_NODE_NAME = "authentication.kubernetes.io/node-name"


class Refusal(UserError):
    pass


class Reply(NamedTuple):
    report: Report
    line: bytes  # the same, in a tenth of the memory
    covers_round: bool  # a meter's first does not


class Listener:
    """Its certificate is made for this leader alone, so the meters depend on no setting of the webhook's TLS."""

    def __init__(self, cluster: Cluster, namespace: str, port: int) -> None:
        self._cluster, self._namespace, self._port = cluster, namespace, port
        self._host = os.environ.get("POD_IP") or "127.0.0.1"
        self._issued = issue([METER], datetime.now(UTC), days=3650)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_pair(self._tls, self._issued.certificate, self._issued.key)
        self._accepting: asyncio.Task[None] | None = None
        self._reviewers = ThreadPoolExecutor(TOKEN_REVIEWS_AT_ONCE, "meter logins")
        self._strangers: dict[asyncio.Task[Any], str] = {}  # with each one's address, the oldest first
        # By node, each with whether it has answered before. One that is being asked is not among them.
        self._meters: dict[str, tuple[Connection, bool]] = {}

    async def announce(self) -> None:
        """Listens, and tells the meters where. Calling it again mends the ConfigMap."""
        if self._accepting is None or self._accepting.done():
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # each meter takes one
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            listening = socket.create_server((self._host, self._port), family=family, backlog=4096)
            self._accepting, self._port = asyncio.create_task(self._accept(listening)), listening.getsockname()[1]
        data = {"host": self._host, "port": str(self._port), "ca.crt": self._issued.ca.decode()}
        stored = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": METER}, "data": data}
        url = path("configmaps", self._namespace, METER)
        await asyncio.to_thread(self._cluster.apply, url, stored, force=True, timeout=2)

    def close(self) -> None:
        """Its tasks end with the event loop."""
        self.keep_only(())
        self._reviewers.shutdown(wait=False, cancel_futures=True)

    def keep_only(self, nodes: Collection[str]) -> None:
        for node in [each for each in self._meters if each not in nodes]:
            self._meters.pop(node)[0].close()

    async def ask(self, node: str, request: bytes) -> Reply | None:
        if node not in self._meters:
            return None
        (connection, has_answered), answer = self._meters.pop(node), None
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await connection.write(request)
                line = bytes(await connection.read_line(LONGEST_LINE))
                answer = Reply(Report.model_validate_json(line), line, has_answered)
        except (OSError, EOFError, ValueError) as error:
            log.info("a meter gave no report", extra={"node": node, "error": type(error).__name__})
        finally:
            if answer and node not in self._meters:
                self._meters[node] = connection, True
            else:
                connection.close()
        return answer

    async def _accept(self, listening: socket.socket) -> None:
        """Connections that are still in their TLS handshake count against the limit too."""
        with listening:
            listening.setblocking(False)
            while True:
                plain, (address, *_) = await asyncio.get_running_loop().sock_accept(listening)
                if len(self._strangers) >= MOST_STRANGERS:
                    self._drop_a_stranger()
                task = asyncio.create_task(self._log_in(plain))
                self._strangers[task] = address
                task.add_done_callback(lambda task: self._strangers.pop(task, None))
                await asyncio.sleep(0)  # or a flood would keep the rounds from running

    def _drop_a_stranger(self) -> None:
        """The oldest from the address that has the most, so that a caller who floods the port only displaces itself."""
        crowded = Counter(self._strangers.values()).most_common(1)[0][0]
        oldest = next(task for task, address in self._strangers.items() if address == crowded)
        del self._strangers[oldest]
        oldest.cancel()

    async def _log_in(self, plain: socket.socket) -> None:
        result, connection = "failed", None
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                connection = Connection(plain, self._tls)
                result = await self._check(connection)
        except UserError as error:
            log.warning("cannot check a meter's token", extra={"stage": "meter", "error": str(error)})
        except (OSError, EOFError, ValueError):
            pass  # it does not speak our protocol
        finally:
            METER_LOGINS.labels(result).inc()
            if connection and result != "accepted":
                connection.close()

    async def _check(self, connection: Connection) -> str:
        login = Login.model_validate_json(await connection.read_line(LONGEST_LOGIN))
        try:
            node = await asyncio.get_running_loop().run_in_executor(self._reviewers, self._node_of, login.token)
        except Refusal as refusal:
            await connection.write(Request(refusal=str(refusal)).line())
            return "refused"
        if node in self._meters:
            self._meters[node][0].close()
        self._meters[node] = connection, False
        return "accepted"

    def _node_of(self, token: str) -> str:
        """The API server names the node of the pod that the token was made for."""
        review = {"spec": {"token": token or "none", "audiences": [METER_AUDIENCE]}}
        status = self._cluster.send("POST", path("tokenreviews"), body=review, timeout=5)["status"]
        if not status.get("authenticated") or METER_AUDIENCE not in status.get("audiences", ()):
            raise Refusal(f"its token has expired, or is not for the audience {METER_AUDIENCE}")
        if dig(status, "user", "username") != f"system:serviceaccount:{self._namespace}:{METER}":
            raise Refusal(f"its token is not that of the ServiceAccount {METER} in {self._namespace}")
        if not (node := dig(status, "user", "extra", _NODE_NAME, 0)):
            raise Refusal("its token does not belong to a pod on a node")
        return str(node)
