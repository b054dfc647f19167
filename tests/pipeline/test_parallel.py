import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from threadpoolctl import threadpool_info

import sarsparse as ss
from sarsparse.pipeline.scheduling import Job, run_jobs
from sarsparse.pipeline.workers import Workers

# Python exits just as loky's feeder thread, which is made slow, is freeing a semaphore.
HASTY_EXIT = """
import threading, time
import loky.backend.queues as queues, loky.backend.synchronize, sys
from sarsparse.pipeline.workers import Workers
locks = sys.modules["loky.backend.synchronize"]
feed, unlink = queues.Queue._feed, locks.sem_unlink
queues.Queue._feed = staticmethod(lambda *arguments: feed(*arguments) or time.sleep(0.1))
locks.sem_unlink = lambda name: unlink(name) or time.sleep(0.15 * threading.current_thread().daemon)
with Workers(2, abs) as workers:
    workers.helpers(1)[0].ready.result()
time.sleep(0.2)
"""


@pytest.mark.skipif(os.name != "posix", reason="other systems do not name their semaphores")
def test_no_semaphore_is_reported_as_leaked():
    assert not subprocess.run([sys.executable, "-c", HASTY_EXIT], capture_output=True, check=True).stderr


def test_the_result_does_not_depend_on_the_workers(folder, grid, unbroken, solved):
    with Workers(2) as workers:
        workers.helpers(1)[0].ready.result(300)  # or this process would be done before the other is up
        result = ss.reconstruct_targets(ss.load(folder), [ss.Target("", grid)], workers=workers)[""]
    assert len(solved) < 4 and result.identical(unbroken)


def test_the_work_of_a_lost_worker_is_taken_over(tmp_path):
    parent, done, sign = os.getpid(), [], tmp_path / "a worker died"

    def work(number):
        if os.getpid() != parent:
            sign.touch()
            os._exit(1)
        deadline = time.monotonic() + 300
        while not sign.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return number

    with pytest.warns(UserWarning, match="worker process was lost"):
        run_jobs((Job(partial(work, n), lambda n: done.append(n) or []) for n in range(5)), 5, workers=2)
    assert sorted(done) == list(range(5))


@pytest.mark.skipif(os.name != "posix", reason="other systems have no signal mask")
def test_ctrl_c_does_not_reach_a_worker_that_is_starting():
    with Workers(2, lambda _: os.getpid()) as workers:
        (helper,) = workers.helpers(1)
        while not helper.ready.done():
            for worker in list(helper.process._processes):
                os.kill(worker, signal.SIGINT)
            time.sleep(0.005)
        assert [helper.ready.result()] == list(helper.process._processes)


def test_jobs_are_made_as_needed_run_on_one_thread_and_stop_at_an_error():
    events = []

    def jobs():
        for number in range(9):
            events.append(f"made {number}")
            yield Job(partial(divmod, 1, 1 - number), lambda _: [Job(threadpool_info, note_threads)])

    def note_threads(pools):
        events.append({pool["num_threads"] for pool in pools})
        return []

    with pytest.raises(ZeroDivisionError):
        run_jobs(jobs(), 9, workers=1)
    assert events == ["made 0", {1}, "made 1"]


def test_a_cluster_that_loses_a_worker_gives_the_same_rows(cli, folder, grid, unbroken, assert_same_rows):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 60}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victim, _ = client.run(os.getpid).values()

        def progress(done, total):
            if done == 1:
                os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

        assert_same_rows(ss.reconstruct(ss.load(folder), grid, client=client, progress=progress), unbroken)
        cli("spotlight", folder, f"--center -2 -1 0.5 --out spots.nc --scheduler {cluster.scheduler_address}")
        assert victim not in client.run(os.getpid).values()
    assert ss.read_netcdf("spots.nc").sizes["look"] == 4
