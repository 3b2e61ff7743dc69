import threading

import pytest
import scenes

from onecanvas_ros.core.background import Job, JobThread
from onecanvas_ros.core.errors import BusyError, CanceledError, Code


@pytest.fixture
def stuck():
    """A thread with room for three jobs, whose first job is running and cannot be stopped."""
    thread, begun, go = JobThread("test", 3), threading.Event(), threading.Event()
    first = thread.start(lambda: (begun.set(), go.wait(30)))
    assert begun.wait(30)
    yield thread, first, go
    go.set()
    thread.join()


def test_a_deadline_and_a_cancel_settle_a_job_while_its_thread_is_stuck(stuck):
    thread, first, go = stuck
    ran = []
    thread.submit(overdue := Job(lambda: ran.append("overdue"), timeout_s=0))
    last = thread.start(lambda: ran.append("last"))
    with pytest.raises(BusyError):
        thread.start(print)

    first.cancel()
    thread.sweep()

    assert [each.future.exception(0).code for each in (first, overdue)] == [
        Code.CANCELED,
        Code.TIMEOUT,
    ]
    go.set()
    last.result(30)
    assert ran == ["last"]


def test_a_clear_of_the_memory_voids_a_result_even_if_it_is_ready():
    memory = scenes.new_memory()
    job = JobThread("test").start(lambda: 7, memory.watch())
    assert job.result(30) == 7

    memory.clear()

    with pytest.raises(CanceledError, match="cleared"):
        job.result()


def test_a_failure_reaches_its_job_alone_and_the_thread_ends_with_the_work(stuck):
    thread, _, go = stuck
    broken, sound = thread.start(lambda: 1 / 0), thread.start(lambda: 7)

    go.set()
    thread.join()

    assert isinstance(broken.future.exception(0), ZeroDivisionError) and sound.result(0) == 7
    assert "onecanvas-test" not in [each.name for each in threading.enumerate()]
