"""Which run goes next, and in which session. The sessions are fakes, and no test depends on how long a step takes."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner.domain.errors import CancelledError
from runner.pool.scheduler import Scheduler, SessionKind
from runner.system.cancel import Cancellation
from tests.support import wait_until


class Lending:
    def __init__(self, jobs, most_open):
        self.cancellation = Cancellation()
        self.scheduler = Scheduler(jobs, self.cancellation)
        self.most_open = most_open
        self.threads = ThreadPoolExecutor(16)
        self.log = []

    @contextlib.contextmanager
    def session(self, name):
        def opened():
            self.log.append(f"open {name}")
            stack = contextlib.ExitStack()
            stack.callback(self.log.append, f"close {name}")
            return stack

        with self.scheduler.session(SessionKind(name, "cpu", self.most_open), opened):
            yield

    def run(self, name):
        with self.session(name):
            self.log.append(f"run {name}")

    def queue(self, name):
        waiting = len(self.scheduler._waiting)
        future = self.threads.submit(self.run, name)
        wait_until(lambda: len(self.scheduler._waiting) > waiting)
        return future


@pytest.fixture
def lending():
    made = []
    yield lambda jobs, most_open=4: made.append(Lending(jobs, most_open)) or made[-1]
    for one in made:
        one.cancellation.request()
        one.threads.shutdown()


def test_the_session_that_was_used_longest_ago_makes_room(lending):
    pool = lending(jobs=1, most_open=2)
    for name in "abac":
        pool.run(name)
    assert pool.log == ["open a", "run a", "open b", "run b", "run a", "close b", "open c", "run c"]


def test_a_run_with_a_warm_session_goes_first_and_the_rest_in_order(lending):
    pool = lending(jobs=1)
    with pool.session("warm"):
        waiting = [pool.queue(name) for name in ("b", "c", "warm")]
        assert pool.log == ["open warm"]
    for future in waiting:
        future.result()
    assert [line for line in pool.log if line.startswith("run")] == ["run warm", "run b", "run c"]


def test_a_free_job_joins_a_kind_with_enough_work_waiting(lending):
    pool = lending(jobs=2)
    pool.run("a")
    with pool.session("a"):
        for future in [pool.threads.submit(pool.run, "a") for _ in range(15)]:
            future.result()
    assert pool.log.count("open a") == 2


def test_a_session_that_fails_to_open_frees_its_place(lending):
    pool = lending(jobs=1, most_open=1)
    with (
        pytest.raises(ZeroDivisionError),
        pool.scheduler.session(SessionKind("a", "cpu", 1), lambda: 1 / 0),
    ):
        pass
    pool.run("b")
    assert pool.log == ["open b", "run b"]


def test_stopping_releases_those_that_wait(lending):
    pool = lending(jobs=1)
    with pool.session("a"):
        waiting = pool.queue("b")
        pool.cancellation.request()
        with pytest.raises(CancelledError):
            waiting.result()
    pool.scheduler.close_idle()
    assert pool.log == ["open a", "close a"]
