"""The futures Executor, with real jobs."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import as_completed, wait

import pytest

from moorage import Executor, InvalidInput, JobFailed, LimitExceeded, NotFound, RemoteTraceback
from moorage.functions import worker
from moorage_core import limits
from tests.support.waiting import wait_until


@pytest.fixture
def new_pool(installation):
    return lambda **options: Executor(home=installation.home, **options)


def test_calls_return_their_results_and_keep_their_output(new_pool, client):
    offset, large = 10, os.urandom(3 << 20)
    with new_pool(env={"GREETING": "hi"}) as pool:
        sums = pool.map(lambda a, b: a + b + offset, range(50), range(100), chunksize=16)
        greeting = pool.submit(lambda end: print(os.environ["GREETING"], end=end), end="!")
        echoes = [pool.submit(lambda data, index: data[index:], large, index) for index in (1, 2)]
        assert {future.result() for future in as_completed(echoes)} == {large[1:], large[2:]}
    assert list(sums) == [2 * number + offset for number in range(50)]
    assert greeting.result() is None and b"".join(client.logs(greeting.job)) == b"hi!"
    assert [job.state for job in client.jobs(job_set=pool.job_set)] == ["succeeded"] * 7
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)


def test_failures_say_what_happened(new_pool, client):
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def raise_odd():
        raise Odd("odd one", 2)

    def divide():
        return 1 / 0

    with new_pool() as pool:
        raised, odd, lock = pool.submit(divide), pool.submit(raise_odd), pool.submit(lambda: threading.Lock())
        killed = pool.submit(lambda: (print("last words", file=sys.stderr), os.abort()))
        with pytest.raises(TypeError, match="pickle"):
            pool.submit(print, threading.Lock())

    error = raised.exception()
    assert isinstance(error, ZeroDivisionError) and isinstance(error.__cause__, RemoteTraceback)
    assert "in divide" in str(error.__cause__) and client.job(raised.job).state == "failed"
    assert isinstance(odd.exception(), JobFailed) and "odd one" in str(odd.exception())
    assert isinstance(lock.exception(), TypeError)
    with pytest.raises(JobFailed, match=r"(?s)SIGABRT.*last words") as failure:
        killed.result()
    assert failure.value.job == killed.job


def test_another_python_is_named(new_pool, monkeypatch):
    monkeypatch.setattr(worker, "python_version", lambda: "cpython 3.2")
    with new_pool() as pool, pytest.raises(JobFailed, match=r"pickled by cpython 3\.2, but .*python=PATH"):
        pool.submit(print).result()


def test_bad_options_and_large_calls_are_refused(new_pool, monkeypatch):
    for options in ({"nodes": 2}, {"gpu": 1}, {"cpu": []}):
        with pytest.raises(InvalidInput, match=next(iter(options))):
            new_pool(**options)
    monkeypatch.setattr(limits, "CALL_BYTES", limits.MIB)
    with new_pool(queue="missing") as pool:
        with pytest.raises(LimitExceeded, match=r"^arguments: 2\.0 MiB"):
            pool.submit(len, bytes(2 << 20))
        assert isinstance(pool.submit(print).exception(), NotFound)


def test_queued_calls_can_be_cancelled_and_running_ones_finish(new_pool, client, tmp_path):
    def await_file(path):
        import time

        while not path.exists():
            time.sleep(0.02)
        return "done"

    pool = new_pool(cpu=4)
    first, second, third, *rest = (pool.submit(await_file, tmp_path / "go") for _ in range(100))
    wait_until(lambda: first.running() and third.job)
    assert not first.cancel() and second.cancel() and wait([second]).done == {second}
    client.cancel(third.job)
    assert "cancelled" in str(third.exception())
    pool.shutdown(wait=False, cancel_futures=True)
    wait_until(lambda: not client.jobs(job_set=pool.job_set, states=["queued"]))
    (tmp_path / "go").touch()
    pool.shutdown()
    assert first.result() == "done" and all(future.cancelled() for future in rest)
    assert {job.state for job in client.jobs(job_set=pool.job_set)[:-1]} == {"cancelled"}


SCRIPT = """
import dataclasses, sys, time
import moorage
assert "cloudpickle" not in sys.modules
import neighbour

@dataclasses.dataclass
class Point:
    x: int

def moved(point):
    return Point(neighbour.double(point.x))

pool = moorage.Executor(job_set=sys.argv[1])
if sys.argv[1] == "interrupted":
    with pool:
        list(pool.map(time.sleep, [600] * 6))
pool.submit(moved, Point(21)).add_done_callback(lambda done: print(done.result() == Point(42)))
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "neighbour.py").write_text("def double(x):\n    return 2 * x\n")
    (tmp_path / "script.py").write_text(SCRIPT)
    return [sys.executable, tmp_path / "script.py"]


def test_a_script_s_own_code_runs_and_its_exit_waits_for_the_calls(installation, script):
    assert subprocess.check_output([*script, "unclosed"], env=installation.env, text=True) == "True\n"


def test_an_interrupt_stops_every_job(installation, client, script):
    with subprocess.Popen([*script, "interrupted"], env=installation.env, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(client.jobs(job_set="interrupted", states=["running"])) == 4)
            process.send_signal(signal.SIGINT)
            assert process.communicate()[1].endswith(b"KeyboardInterrupt\n")
        finally:
            process.kill()
    assert client.wait(job_set="interrupted").cancelled == 6
