"""`podwright meter`: finding the leader, and answering it with this node's counts."""

import logging
import random
import socket
import ssl
import time
from pathlib import Path
from typing import NoReturn

from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.names import METER
from webhook.zones.meter.counters import Counters
from webhook.zones.meter.nftables import NftablesError
from webhook.zones.meter.protocol import LONGEST_LINE, LONGEST_ROUND, Login, Report, Request

log = logging.getLogger(__name__)

SILENCE_SECONDS = 2.5 * LONGEST_ROUND  # after which the leader has gone
FIRST_PAUSE, LONGEST_PAUSE = 1, 20
_TRACKED_CONNECTIONS = Path("/proc/sys/net/netfilter/nf_conntrack_count")


class Meter:
    def __init__(self, cluster: Cluster, namespace: str, token_file: Path) -> None:
        self._cluster, self._namespace, self._token_file = cluster, namespace, token_file
        self._counters: Counters | None = None
        self._pause, self._problem = FIRST_PAUSE, "starting"

    def run(self) -> NoReturn:
        while True:
            try:
                with self._connect() as connection:
                    self._answer(connection)
            except NftablesError:
                raise  # trying again would hide it behind a pod that looks healthy
            except (UserError, OSError, ValueError) as error:
                if self._problem != str(error):
                    log.warning("cannot report to the leader; retrying", extra={"error": str(error)})
                self._problem = str(error)
            time.sleep(random.uniform(self._pause / 2, self._pause))  # so that not all meters come back at once
            self._pause = min(2 * self._pause, LONGEST_PAUSE)

    def _connect(self) -> ssl.SSLSocket:
        stored = self._cluster.find(path("configmaps", self._namespace, METER), timeout=5)
        leader = (stored or {}).get("data") or {}
        if not {"host", "port", "ca.crt"} <= leader.keys():
            raise UserError(f"no leader has put its address into the ConfigMap {METER} in {self._namespace} yet")
        context = ssl.create_default_context(cadata=leader["ca.crt"])
        plain = socket.create_connection((leader["host"], int(leader["port"])), timeout=5)
        return context.wrap_socket(plain, server_hostname=METER)

    def _answer(self, connection: ssl.SSLSocket) -> None:
        connection.settimeout(SILENCE_SECONDS)
        self._report(Request())  # what was counted while nobody asked belongs to no round
        connection.sendall(Login(token=self._token_file.read_text().strip()).line())
        with connection.makefile("rb") as lines:
            while line := lines.readline(LONGEST_LINE):
                request = Request.model_validate_json(line)
                if request.refusal:
                    raise UserError(f"the leader refused this meter: {request.refusal}")
                if self._counters:
                    self._counters.count_direct_dials_to(request.ranges)
                connection.sendall(self._report(request).line())
                if self._problem:
                    log.info("reporting to the leader")
                self._pause, self._problem = FIRST_PAUSE, ""
        raise UserError("the leader closed the connection")

    def _report(self, request: Request) -> Report:
        # Our rules would turn connection tracking on, and a full tracking table drops packets.
        if self._counters is None and not _tracks_connections():
            return Report(is_bypassed=True)
        counters = self._counters = self._counters or Counters()
        probed = ""
        if request.probe and not counters.has_seen_service(str(request.probe[0])):
            probed = str(request.probe[0])
            _send_first_packet(probed, request.probe[1])
        return Report(
            service=counters.take("service"),
            direct=counters.take("direct"),
            is_bypassed=bool(probed) and not counters.has_seen_service(probed),
            service_overflow=counters.has_overflowed("service"),
            direct_overflow=counters.has_overflowed("direct"),
        )


def _tracks_connections() -> bool:
    """Where anything does, the meter's own connection to the leader is among them."""
    return _TRACKED_CONNECTIONS.exists() and int(_TRACKED_CONNECTIONS.read_text()) > 0


def _send_first_packet(address: str, port: int) -> None:
    """The kernel has counted it by the time that `connect` returns, so nothing waits for an answer."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.setblocking(False)
        probe.connect_ex((address, port))
