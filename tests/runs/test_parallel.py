import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import threadpool_info

import sarsparse as ss
from sarsparse.imaging.runs import _worker, scheduling
from sarsparse.imaging.runs.scheduling import Job, run_jobs


def test_the_result_does_not_depend_on_the_workers(folder, grid, unbroken, monkeypatch):
    ready, lanes = threading.Event(), set()
    monkeypatch.setattr(scheduling._Queue, "wait_for_kernels", lambda queue: ready.set())

    def progress(done, total):
        lanes.add(threading.get_ident())
        assert done != 1 or ready.wait(300)  # or this process would be done before the other is up

    result = ss.reconstruct(ss.load(folder), grid, workers=2, progress=progress)
    assert len(lanes) == 2 and result.identical(unbroken)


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
    with scheduling._process() as process, ThreadPoolExecutor(1, initializer=_worker.shield) as lane:
        started = lane.submit(process.submit, os.getpid).result()
        (worker,) = process._processes
        while not started.done():
            os.kill(worker, signal.SIGINT)
            time.sleep(0.005)
        assert started.result() == worker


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
