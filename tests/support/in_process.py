"""Running controllers in the test's own process, against a real control plane."""

import time
from contextlib import ExitStack, contextmanager

from webhook.config import Config
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.demo.process import wait_for
from webhook.kube.supervisor import running
from webhook.names import INSTALL_NAMESPACE


@contextmanager
def synced_view(client, config=None, own_namespace=INSTALL_NAMESPACE):
    """`config` is a dict, as in the config file."""
    view = ClusterView(client, Config.model_validate(config or {}), own_namespace)
    with running(view.tasks()):
        wait_for("the caches", lambda: not view.waiting_for())
        yield view


@contextmanager
def controlling(view, *controller_types):
    """One term of a leader that has only these controllers."""
    feed = PodFeed(view)
    controllers = [each(view, feed) for each in controller_types]
    with running([*(task for each in controllers for task in each.tasks()), *feed.tasks()]):
        yield controllers


def has_work(queues, horizon):
    """Whether a job runs, or is due within so many seconds."""
    with ExitStack() as locks:  # all at once, since a job in one queue may add to another
        for queue in (queues := list(queues)):
            locks.enter_context(queue._changed)
        soon = time.monotonic() + horizon
        return any(each._running or any(job.due < soon for job in each._entries.values()) for each in queues)
