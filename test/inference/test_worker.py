import dataclasses
import queue
import threading
from types import SimpleNamespace

import pytest
from support import observe_case, recorded_logits, tiny_config

from onecanvas_ros import Engine, OneCanvasError, Origin
from onecanvas_ros.core.errors import Code, as_user_error
from onecanvas_ros.inference.request import Request, Stage
from onecanvas_ros.inference.worker import Worker


@pytest.fixture
def bench(tiny_model):
    """A worker with room for three queries, a way to submit one, and the true answer."""
    engine = Engine(tiny_config({"query.queue_depth": 3}), tiny_model)
    query, expected = observe_case(engine, "situated_320x240")
    worker = Worker(engine)

    def submit(on_progress=lambda stage, text: None, timeout_s=60):
        job = Request(query, engine.memory.select(query), timeout_s, on_progress=on_progress)
        worker.queue.submit(job)
        return job

    yield worker, submit, expected["answer"]
    worker.close()


def test_waiting_queries_are_settled_without_waiting_for_the_running_one(bench):
    worker, submit, expected = bench
    decoding, release = threading.Event(), threading.Event()
    running = submit(lambda stage, _: stage is Stage.DECODE and (decoding.set(), release.wait(30)))
    assert decoding.wait(30)
    canceled, overdue = submit(), submit(timeout_s=0)
    with pytest.raises(OneCanvasError) as refusal:
        submit()

    canceled.cancel()
    worker.queue.sweep()

    assert refusal.value.code is Code.BUSY
    assert canceled.future.exception(0).code is Code.CANCELED
    assert overdue.future.exception(0).code is Code.TIMEOUT
    assert not running.done
    release.set()
    assert running.result(30).text == expected


def test_a_fault_is_logged_and_fails_only_its_own_query(bench, caplog):
    _, submit, expected = bench

    broken, sound = submit(lambda stage, text: stage is Stage.DECODE and 1 / 0), submit()

    assert as_user_error(broken.future.exception(30)).code is Code.INTERNAL
    assert sound.result(30).text == expected
    assert "Traceback" in caplog.text


@pytest.fixture
def resting(engine, monkeypatch):
    """A worker whose prefill at rest has begun and waits for `go`, and each prefill's end."""
    query, expected = observe_case(engine, "situated_320x240")
    worker, prefill = Worker(engine), engine.model.prefill
    begun, go, ends = threading.Event(), threading.Event(), queue.Queue()

    def held(canvas, check):
        begun.set()
        assert go.wait(30)
        try:
            prefill(canvas, check)
        finally:
            ends.put((canvas.origin, engine.model.canvas is canvas))

    def submit(origin=query.origin):
        asked = dataclasses.replace(query, origin=origin)
        worker.queue.submit(job := Request(asked, engine.memory.select(asked), 60))
        return job

    monkeypatch.setattr(engine.model, "prefill", held)
    worker.notice_rest(engine.memory.select(query))
    assert begun.wait(30)
    yield SimpleNamespace(
        worker=worker, submit=submit, go=go, ends=ends, origin=query.origin, text=expected["answer"]
    )
    go.set()
    worker.close()


def test_queries_from_the_resting_pose_wait_for_its_prefill_and_share_their_passes(resting, engine):
    with recorded_logits(engine.model) as steps:
        jobs = [resting.submit() for _ in range(5)]
        resting.go.set()
        answers = [each.result(30) for each in jobs]

    assert {(each.cache_hit, each.text) for each in answers} == {(True, resting.text)}
    assert list(resting.ends.queue) == [(resting.origin, True)]
    assert {len(each) for each in steps} == {5}


def test_a_prefill_at_rest_gives_way_to_a_query_from_elsewhere_and_leaves_it_the_cache(resting):
    elsewhere = Origin.at((3, 1, 1), 0.4)
    job = resting.submit(elsewhere)
    resting.go.set()

    assert job.result(30).origin == elsewhere
    assert resting.submit(elsewhere).result(30).cache_hit
    assert list(resting.ends.queue) == [(resting.origin, False), (elsewhere, True)]


def test_a_prefill_at_rest_stops_when_the_robot_moves(resting):
    resting.worker.notice_rest(None)
    resting.go.set()

    assert resting.ends.get(timeout=30) == (resting.origin, False)
    assert resting.submit().result(30).text == resting.text
