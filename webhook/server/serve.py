"""Putting `serve` together."""

import asyncio
import gc
import logging
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from webhook.core.install.live_config import LiveConfig
from webhook.core.view import ClusterView
from webhook.kube.client.cluster import Cluster
from webhook.kube.election import PAUSE, ClusterLease, Election, new_identity
from webhook.kube.supervisor import FunctionTask, Supervisor, Switch, reloader
from webhook.metrics import CACHE_AGE
from webhook.server.leader import leader_task
from webhook.server.logs import log_as_json
from webhook.server.reviewer import Reviewer
from webhook.server.server import http_server, listen, review_app, run_servers, status_app
from webhook.server.tls.context import CertificateDirectory, ReloadingContext
from webhook.server.tls.secret import ManagedSecret
from webhook.zones.routing.stores import RoutingStores

log = logging.getLogger(__name__)

JOIN_SECONDS = 4
SWITCH_SECONDS = 0.0005  # that a review waits for a busy controller, several times over. Python's default is 0.005.


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    metrics_port: int
    cert_dir: Path | None  # None for self-managed TLS
    client_ca: Path | None
    config: Path | None
    kubeconfig: Path | None
    context: str | None
    namespace: str | None
    drain_seconds: int


def serve(options: Options) -> None:
    log_as_json()
    config = LiveConfig(options.config)
    cluster = Cluster(options.kubeconfig, options.context, serving=True)
    namespace = options.namespace or cluster.own_namespace
    if cluster.in_cluster:
        config.may_follow(cluster, namespace)
    view = ClusterView(cluster, config.current, namespace)
    source = CertificateDirectory(options.cert_dir) if options.cert_dir else ManagedSecret(cluster, namespace)
    tls = ReloadingContext(source, options.client_ca)
    if options.cert_dir:
        tls.refresh()  # a bad pair stops us now; a Secret can still come, so /readyz waits for that
    webhook_socket, status_socket = listen(options.host, options.port), listen(options.host, options.metrics_port)
    election, draining = Election(ClusterLease(cluster, namespace), new_identity()), threading.Event()
    leader = leader_task(view, lambda: 0 if draining.is_set() else election.seconds_left())
    routing = view.shared(RoutingStores)

    def reload_config() -> None:
        if (latest := config.reload()) != view.config:
            view.reconfigure(latest)
            log.info("config reloaded")

    def campaign(stop: threading.Event) -> None:
        while not (draining.is_set() or stop.is_set()):
            election.try_to_hold()
            leader.wake()
            draining.wait(PAUSE)
        leader.wait_until_off()
        election.resign()  # another replica can take over while this one still answers
        stop.wait()

    def not_ready() -> list[str]:
        if draining.is_set():
            return ["shutting down"]
        return view.waiting_for() + routing.waiting_for() + ([] if tls.ready else [f"certificate: {tls.problem}"])

    def drain() -> None:
        draining.set()
        leader.wake()

    for store in view.stores:
        CACHE_AGE.labels(store.informer.resource).set_function(store.informer.watch.age)
    reloaders = reloader("tls", tls.refresh), reloader("config", reload_config)
    lease = Switch("lease", lambda: not view.waiting_for(), lambda: [FunctionTask("lease", campaign)])
    view.on_change.append(lease.wake)
    reviewer, switches = Reviewer(view), (lease, leader, routing.task)
    supervisor = Supervisor([*view.tasks(), *reloaders, *reviewer.refusals.tasks(), *switches])
    supervised: list[Supervisor | Switch] = [supervisor, *switches]
    status = http_server(status_app(lambda: [problem for each in supervised for problem in each.problems()], not_ready))
    webhook = http_server(review_app(reviewer), tls.listening, options.drain_seconds)
    supervisor.start()
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # what is loaded by now lives for ever; scanning it again would only stall reviews
    log.info("listening", extra={"port": options.port, "metricsPort": options.metrics_port})
    with asyncio.Runner(loop_factory=webhook.config.get_loop_factory()) as runner:
        runner.run(run_servers(webhook, webhook_socket, status, status_socket, drain))
    supervisor.stop()
    log.info("stopped", extra={"stillEnding": supervisor.join(JOIN_SECONDS)})
