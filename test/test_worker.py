import threading

import pytest
from support import observe_case, tiny_config

from onecanvas_ros import Engine, OneCanvasError
from onecanvas_ros.errors import Code
from onecanvas_ros.worker import Job, Stage, Worker


@pytest.fixture
def bench(tiny_model):
    """A worker with room for three queries, a way to submit one, and the true answer."""
    engine = Engine(tiny_config({"query.queue_depth": 3}), tiny_model)
    query, expected = observe_case(engine, "situated_320x240")
    worker = Worker(engine)

    def submit(on_progress=lambda stage, text: None, timeout_s=60):
        job = Job(query, engine.memory.select(query), timeout_s, on_progress)
        worker.submit(job)
        return job

    yield worker, submit, expected["answer"]
    worker.close()


def test_waiting_queries_are_settled_without_waiting_for_the_running_one(bench):
    worker, submit, expected = bench
    release = threading.Event()
    running = submit(lambda stage, text: stage is Stage.DECODE and release.wait(30))
    canceled, overdue = submit(), submit(timeout_s=0)
    with pytest.raises(OneCanvasError) as refusal:
        submit()

    canceled.cancel()
    worker.sweep()

    assert refusal.value.code is Code.BUSY
    assert canceled.result.exception(0).code is Code.CANCELED
    assert overdue.result.exception(0).code is Code.TIMEOUT
    assert not running.result.done()
    release.set()
    assert running.result.result(30).text == expected


def test_a_fault_is_logged_and_fails_only_its_own_query(bench, caplog):
    _, submit, expected = bench

    broken, sound = submit(lambda stage, text: stage is Stage.DECODE and 1 / 0), submit()

    assert broken.result.exception(30).code is Code.INTERNAL
    assert sound.result.result(30).text == expected
    assert "Traceback" in caplog.text
