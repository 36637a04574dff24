import os
import sys
import threading
import time

import pytest

from remora.service.worker import Worker


def test_a_caller_that_waits_gets_the_result_or_the_error():
    worker = Worker("test", wait_s=30)
    assert worker.submit(str.upper, "a", wait=True).result(timeout=0) == "A"
    assert isinstance(worker.submit(int, "a", wait=True).exception(timeout=0), ValueError)


def test_work_that_hangs_frees_its_caller_and_cuts_no_later_wait_short():
    worker, release = Worker("test", wait_s=1), threading.Event()
    hanging = worker.submit(release.wait, 30, wait=True)
    assert not hanging.done()
    release.set()
    assert hanging.result(timeout=30)
    assert worker.submit(time.sleep, 0.02, wait=True).done()


def test_work_is_done_in_order():
    worker, done = Worker("test", wait_s=30), []
    for number in range(100):
        worker.submit(done.append, number, wait=number % 9 == 0)
    assert done == list(range(100))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is told where the worker runs")
def test_the_worker_keeps_to_one_core_only_for_a_caller_that_waits():
    worker, cores = Worker("test", wait_s=30), os.sched_getaffinity(0)
    assert len(worker.submit(os.sched_getaffinity, 0, wait=True).result()) == 1
    assert worker.submit(os.sched_getaffinity, 0).result(timeout=30) == cores == os.sched_getaffinity(0)
