import threading

from webhook.demo.process import wait_for
from webhook.kube.supervisor import DEATHS_UNTIL_UNHEALTHY, FunctionTask, Supervisor


def test_nothing_runs_before_start_or_after_join():
    states, asleep = [], threading.Event()

    def run(_stop):
        states.append("running")
        asleep.wait()
        states.append("ended")

    supervisor = Supervisor([FunctionTask("sleeper", run, wake=asleep.set)])
    assert (supervisor.join(0), states) == ([], [])
    supervisor.start()
    wait_for("the task", lambda: states)
    assert supervisor.join(0) == ["sleeper"]
    supervisor.stop()
    assert (supervisor.join(30), states) == ([], ["running", "ended"])


def test_a_task_that_raises_exits_or_returns_is_restarted():
    endings, settled = [OSError(), SystemExit(), None], threading.Event()

    def run(stop):
        if not endings:
            settled.set()
            stop.wait()
        elif ending := endings.pop():
            raise ending

    supervisor = Supervisor([FunctionTask("flaky", run)], first_pause=0.001)
    supervisor.start()
    assert settled.wait(30) and supervisor.problems() == []
    supervisor.stop()


def test_a_task_that_keeps_dying_is_a_problem():
    deaths = []

    def run(_stop):
        deaths.append(1)
        raise KeyError

    supervisor = Supervisor([FunctionTask("doomed", run)], first_pause=0.001)
    supervisor.start()
    assert wait_for("the problem", supervisor.problems) == ["doomed keeps dying: KeyError"]
    assert len(deaths) >= DEATHS_UNTIL_UNHEALTHY
    supervisor.stop()
    assert supervisor.join(30) == []
