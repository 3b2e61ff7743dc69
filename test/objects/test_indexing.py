"""Work ahead of a request: in the background, and on the disk."""

import threading

import numpy as np
import pytest

pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import CRATE, STEPS, Scene

from onecanvas_ros.core.background import JobThread
from onecanvas_ros.objects import disk_cache, indexing, locator
from onecanvas_ros.objects.indexing import Indexer


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(indexing, "_QUIET_S", 0)


def test_new_frames_are_searched_in_the_background_once_a_request_has_come():
    scene, searches = Scene(CRATE).look(STEPS[:2]), JobThread("objects")
    indexer = Indexer(scene.locator, searches)

    def calls_after_tick(is_busy=False):
        indexer.tick(is_busy)
        searches.join()
        return scene.calls

    assert calls_after_tick() == 0
    scene.locate()
    scene.look(STEPS[2:])
    assert (calls_after_tick(is_busy=True), calls_after_tick()) == (2, 4)
    assert indexer.has_caught_up
    assert scene.locator.locate("crate", on_progress=pytest.fail)[0].sightings == 4


def test_indexing_gives_way_to_a_request():
    scene, searches = Scene(CRATE).look(STEPS[:1]), JobThread("objects")
    scene.locate()
    started, queued, detect = threading.Event(), threading.Event(), scene.detect
    scene.detect = lambda *each: (started.set(), queued.wait(), detect(*each))[-1]
    scene.look(STEPS[1:])

    Indexer(scene.locator, searches).tick(False)
    started.wait()
    request = searches.start(lambda: scene.calls)
    queued.set()

    assert request.result(20) == 2


def test_a_search_tells_of_its_objects_so_far(monkeypatch):
    monkeypatch.setattr(locator, "_PARTIAL_EVERY_S", -1)
    shares, so_far = [], []

    found = (
        Scene(CRATE)
        .look()
        .locator.search("crate", on_progress=shares.append, on_objects=so_far.append)
    )

    assert shares == sorted(shares) and shares[-1] == 1
    assert so_far[0][0].sightings == 1 and so_far[0][0].goal is None and found.objects[0].goal


def test_the_disk_cache_is_bounded_private_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "cached_assets_path", lambda *_, **__: tmp_path)
    cache, computed = disk_cache.DiskCache("frames", 0.02), []

    def recall(number):
        rows = np.full(1000, float(number))
        return cache.recall(bytes([number]), lambda: (computed.append(number), (rows,))[1])[0][0]

    assert [recall(each) for each in (1, 2, 1, 3, 2)] == [1, 2, 1, 3, 2]
    assert computed[:3] == [1, 2, 3] and len([*tmp_path.iterdir()]) == 2
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert (recall(2), computed[-1], tmp_path.stat().st_mode & 0o77) == (2, 2, 0)
