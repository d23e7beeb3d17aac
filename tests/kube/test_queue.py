import threading
from functools import partial

import pytest
from prometheus_client import REGISTRY

from tests.support import unique
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.queue import Again, Done, Key, Refused, WorkQueue
from webhook.kube.supervisor import Supervisor

KEY = Key("shop", "app")


@pytest.fixture
def start():
    supervisors = []

    def start(queue):
        supervisors.append(Supervisor(queue.tasks()))
        supervisors[-1].start()

    yield start
    for supervisor in supervisors:
        supervisor.stop()
        assert supervisor.join(30) == []


def note(log, item, wait=None):
    log.append(item)
    assert wait is None or wait.wait(30)
    return Done()


def test_tenants_take_turns_and_the_latest_job_of_a_key_wins(start):
    queue, ran = WorkQueue(stage := unique("queue"), 1), []
    for item in "a1", "a2", "a3", "b1", "c1", "c2", "c3":
        queue.add(Key(*item), partial(note, ran, "stale"))
        queue.add(Key(*item), partial(note, ran, item))
    queue.discard(Key("c", "3"))
    assert (queue.depth("a"), REGISTRY.get_sample_value("podwright_queue_depth", {"queue": stage})) == (3, 6)
    start(queue)
    wait_for("the jobs", lambda: len(ran) == 6)
    assert ran == ["a1", "b1", "c1", "a2", "c2", "a3"]
    assert REGISTRY.get_sample_value("podwright_queue_depth", {"queue": stage}) == 0


def test_tenants_whose_jobs_hang_leave_workers_for_others(start):
    queue, ran, release = WorkQueue("test", 8), [], threading.Event()
    start(queue)
    for tenant in "abc":
        for index in range(20):
            queue.add(Key(tenant, str(index)), partial(note, ran, tenant, release))
        wait_for("its first job", lambda tenant=tenant: tenant in ran)
    queue.add(KEY, partial(note, ran, "quiet"))
    wait_for("the quiet tenant", lambda: "quiet" in ran, 20)
    assert len(ran) <= 7
    release.set()


def test_a_key_that_is_added_while_it_runs_waits_for_that_run(start):
    queue, ran, release = WorkQueue("test", 8), [], threading.Event()
    start(queue)
    queue.add(KEY, partial(note, ran, "first", release))
    wait_for("the first", lambda: ran)
    queue.add(KEY, partial(note, ran, "second"))
    queue.add(Key("shop", "other"), partial(note, ran, "other"))
    wait_for("the other key", lambda: "other" in ran)
    release.set()
    wait_for("the second", lambda: KEY not in queue)
    assert ran == ["first", "other", "second"]


@pytest.mark.parametrize(
    ("results", "runs", "retries"),
    [
        ([Again(0.01), Again(), Done()], 3, 0),
        ([Refused("no"), Done()], 1, 0),
        ([OSError(), Done()], 2, 1),
        ([*(OSError() for _ in range(50)), Done()], 51, 50),
    ],
)
def test_results_decide_what_runs_again(start, monkeypatch, results, runs, retries):
    monkeypatch.setattr("webhook.kube.queue.LONGEST_PAUSE", 0.0001)
    queue, left = WorkQueue(stage := unique("queue"), 2, first_pause=0.0001), list(results)

    def job():
        if isinstance(result := left.pop(0), Exception):
            raise result
        return result

    queue.add(KEY, job)
    start(queue)
    wait_for("the end", lambda: KEY not in queue)
    assert len(results) - len(left) == runs
    assert REGISTRY.get_sample_value("podwright_queue_retries_total", {"queue": stage}) == retries


def test_a_delayed_job_holds_up_no_other(start):
    queue, ran = WorkQueue("test", 1), []
    start(queue)
    for _ in range(1000):
        queue.add(KEY, partial(note, ran, "later"), delay=3600)
    queue.add(Key("shop", "other"), partial(note, ran, "now"))
    assert wait_for("the job", lambda: ran) == ["now"] and len(queue) == 1


def test_a_throttled_job_waits_as_long_as_it_was_told(start):
    queue, tries = WorkQueue("test", 1, first_pause=0.0001), []

    def fail(error):
        tries.append(type(error))
        raise error

    queue.add(KEY, partial(fail, ApiError({"code": 429}, retry_after=60)))
    queue.add(Key("shop", "other"), partial(fail, OSError()))
    start(queue)
    wait_for("the other job's retries", lambda: tries.count(OSError) > 10)
    assert tries.count(ApiError) == 1 and KEY in queue
