"""Switching between a depth sensor and a model, and what the memory makes of both."""

import dataclasses
import json
import threading
import time
import weakref
from functools import cache

import depth_models
import numpy as np
import pytest
import scenes
from support import TINY, assert_within, tiny_config
from topics import offer, plans

from onecanvas_ros import Engine, OneCanvasError, Origin, Replay
from onecanvas_ros.core.errors import CheckpointError, Code
from onecanvas_ros.core.records import depth_source
from onecanvas_ros.depth import fallback
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.ingest import depth_queue
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.depth_queue import BackgroundEstimation, Estimation
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.sim import box_room, synthetic_messages
from onecanvas_ros.sim.camera import pixel_rays

START_NS, FRAMES = scenes.START_NS, scenes.room_frames()


@cache
def robot():
    return synthetic_messages.Robot(160, 120)


class Oracle:
    """Knows the room, but has its scale wrong."""

    label, views = "oracle", 1

    def __init__(self, wrong_by=1.0):
        self.wrong_by, self.calls, self.go = wrong_by, 0, threading.Event()
        self.go.set()

    def estimate(self, views):
        frame = views[-1]
        if frame.stamp_ns:
            self.calls += 1
            assert self.go.wait(30)
        rays = pixel_rays(frame.intrinsics, *frame.rgb.shape[1::-1])
        return box_room.render(frame.fixed_from_camera, rays)[1] * np.float32(self.wrong_by)


def started(timed, oracle, settings=None, **options):
    memory = scenes.new_memory(settings)
    ingest = Ingest(memory, Estimation(DepthFallback(memory.config, oracle)))
    ingest.discover({packet.topic: packet.msgtype for _, packet in timed}, {}, **options)
    return ingest


def feed(ingest, timed):
    """The labels that queries would have got, without repeats."""
    labels = []
    for at_s, packet in timed:
        ingest.feed(packet, at_s)
        if packet.topic == synthetic_messages.RGB and ingest.memory.keyframes:
            label = depth_source(ingest.memory.select_from(Origin.centroid()).keyframes)
            labels += [label] * (labels[-1:] != [label])
    return labels


def outage(timed, from_s, until_s):
    return [
        each
        for each in timed
        if each[1].topic != synthetic_messages.DEPTH or not from_s < each[0] < until_s
    ]


def without_depth(shot):
    shot.depth = shot.depth_info = None


@pytest.mark.parametrize("settings", [{}, {"memory.policy": "rolling", "memory.max_frames": 16}])
def test_depth_stops_and_returns_and_only_keyframes_are_estimated(settings):
    timed, oracle = outage(robot().packets(START_NS, 32), 4, 10), Oracle(1.1)
    ingest = started(timed, oracle, settings)

    assert feed(ingest, timed) == ["sensor", "mixed", "sensor"]

    stats = ingest.cameras["camera"].stats
    assert 10 <= oracle.calls == stats.estimated <= 13
    assert (
        stats.kept + stats.skipped + stats.drops.total() == stats.received[synthetic_messages.RGB]
    )
    assert not ingest.problems(32)


@pytest.mark.parametrize(
    "case", ["hiccup", "late start", "both pause", "never pairs", "wrong unit"]
)
def test_a_sensor_that_is_there_is_not_replaced(case):
    timed, oracle = list(robot().packets(START_NS, 12)), Oracle()
    if case == "both pause":  # and a colour image is the last before it and the first after
        timed = [
            e
            for e in outage(timed, 1.9, 9.1)
            if e[1].topic != synthetic_messages.RGB or not 2 < e[0] < 9
        ]
    elif case == "never pairs":
        late = robot().packets(START_NS + 100 * 10**9, 12)
        timed = [
            b if a[1].topic == synthetic_messages.DEPTH else a
            for a, b in zip(timed, late, strict=True)
        ]
    elif case != "wrong unit":
        timed = outage(timed, *((4, 6.5) if case == "hiccup" else (-1, 2.5)))
    ingest = started(timed, oracle, {"camera.depth_scale": 1000 if case == "wrong unit" else 1})

    labels = feed(ingest, timed)

    assert oracle.calls == 0
    assert labels == ([] if case in ("never pairs", "wrong unit") else ["sensor"])
    assert labels or ingest.problems(12)[0].reason in ("unpaired", "depth_range")


def test_a_burst_of_colour_that_is_read_ahead_of_its_depth_is_not_estimated():
    timed, oracle = scenes.packets(FRAMES[:8]), Oracle()
    ingest = started(timed, oracle)
    depth_last = sorted(timed, key=lambda each: each[1].topic == synthetic_messages.DEPTH)

    feed(ingest, [(0.0, packet) for _, packet in depth_last])

    assert (oracle.calls, len(ingest.memory.keyframes)) == (0, 8)


def test_a_parked_robot_estimates_once_and_goes_back_to_its_sensor():
    timed, oracle = outage(robot().packets(START_NS, 16, driving=False), 2, 12), Oracle()
    ingest = started(timed, oracle)

    assert feed(ingest, timed) == ["sensor", "mixed", "sensor"]
    assert (oracle.calls, len(ingest.memory.keyframes)) == (1, 1)


@pytest.mark.parametrize("live", [False, True])
def test_a_colour_camera_loses_no_frame_and_the_robot_mends_its_scale(live):
    timed = scenes.packets(FRAMES, without_depth)
    ingest = started(timed, Oracle(1.4), scenes.EVERY_TOKEN, live=live)

    assert feed(ingest, timed) == ["estimated"]

    for keyframe, true in zip(ingest.memory.keyframes, FRAMES, strict=True):
        assert np.median(keyframe.photo.depth_mm / true.depth_m) == pytest.approx(1000, rel=0.03)


def test_unrefined_depth_keeps_its_error_and_does_not_trip_the_geometry_check():
    timed = scenes.packets(FRAMES, without_depth)
    ingest = started(timed, Oracle(2), {"depth.refine_scale": False})

    feed(ingest, timed)

    assert_within(ingest.memory.keyframes[-1].photo.depth_mm / 2000, FRAMES[-1].depth_m, 2e-3)
    assert not ingest.geometry.fault


@pytest.mark.parametrize(
    ("base_m", "footprint", "settings", "left"),
    [(0.3, True, {}, 1), (0.3, False, {"depth.base_height_m": 0.3}, 1), (0.3, False, {}, 1.3)],
    ids=["footprint", "told", "unknown"],
)
def test_a_base_above_the_floor_is_not_taken_for_it(base_m, footprint, settings, left):
    def condition(shot):
        without_depth(shot)
        shot.tf.transforms[0].transform.translation.z += base_m
        shot.tf.transforms[1].transform.translation.z -= base_m

    static = [("base_link", "base_footprint", (0, 0, -base_m, 0, 0, 0, 1))] * footprint
    timed = scenes.packets(FRAMES[:1], condition, static=[*scenes.STATIC, *static])
    ingest = started(timed, Oracle(1.3), settings)

    feed(ingest, timed)

    assert_within(ingest.memory.keyframes[0].photo.depth_mm / FRAMES[0].depth_m / 1000, left, 0.01)


def test_each_camera_switches_alone_also_when_its_depth_topic_goes():
    def under(name, condition):
        return scenes.packets(
            FRAMES[:12], condition, rename=lambda each: each.replace("camera/", name)
        )

    both = under("front/", lambda shot: None) + under(
        "rear/", lambda s: s.index > 3 and without_depth(s)
    )
    ingest = started(both, Oracle(), scenes.EVERY_TOKEN)
    cameras = dict(ingest.cameras)
    for gone in ("/rear/aligned", "/aligned"):
        ingest.discover(
            {each.topic: each.msgtype for _, each in both if gone not in each.topic}, {}
        )
        assert ingest.cameras == cameras

    feed(ingest, sorted(both, key=lambda each: each[0]))

    estimated = [each.camera for each in ingest.memory.keyframes if each.estimated]
    assert (estimated, len(ingest.memory.keyframes)) == (["rear"] * 8, 24)


@pytest.mark.parametrize(
    ("prefix", "names", "settings", "expected"),
    [
        ("/oakd/", "rgb/preview/image_raw rgb/preview/camera_info", {}, "oakd"),
        (
            "/oakd/",
            "rgb/preview/image_raw rgb/preview/camera_info",
            {"camera.preset": "turtlebot4"},
            "oakd",
        ),
        ("/", "image_raw camera_info image_rect yolo/drawn", {}, "camera"),
        ("/", "a/image_raw a/camera_info b/image_raw b/camera_info", {}, "a b"),
        ("/zed/", "rgb/image rgb/camera_info left/image left/camera_info", {}, "zed"),
        ("/cam/", "rgb camera_info depth", {"camera.depth": "none"}, "cam"),
        ("/cam/", "rgb camera_info", {"camera.depth": "/cam/depth"}, "cam"),
        ("/cam/", "rgb camera_info", {"cameras.cam.axes": "body"}, "cam"),
    ],
)
def test_a_camera_without_depth_is_found(prefix, names, settings, expected):
    found = plans(offer(prefix, names, transports=True), settings)

    assert [(each.name, each.depth) for each in found] == [(each, "") for each in expected.split()]
    assert [found[0].rgb, found[0].camera_info] == [prefix + each for each in names.split()[:2]]


def test_a_second_colour_camera_is_used_only_if_named_and_a_mistyped_depth_topic_is_refused():
    types = offer("/front/", "rgb depth camera_info") | offer("/wrist/", "rgb camera_info")
    named = {f"cameras.{each}.namespace": f"/{each}" for each in ("front", "wrist")}

    assert [each.depth for each in plans(types)] == ["/front/depth"]
    assert [each.depth for each in plans(types, named)] == ["/front/depth", ""]
    with pytest.raises(OneCanvasError, match="Nothing is published on /front/dpeth"):
        plans(types, {"camera.depth": "/front/dpeth"})


def test_a_depth_topic_that_appears_late_is_taken_with_the_calibration_already_heard():
    timed, oracle = scenes.packets(FRAMES[:3]), Oracle()
    latched = [each for each in timed if each[1].topic in ("/tf_static", synthetic_messages.INFO)][
        :2
    ]
    ingest = started([each for each in timed if "depth" not in each[1].topic], oracle, live=True)
    feed(ingest, latched)

    ingest.discover({packet.topic: packet.msgtype for _, packet in timed}, {}, live=True)

    assert feed(ingest, [each for each in timed if each[1].topic != synthetic_messages.INFO]) == [
        "sensor"
    ]


def test_a_multi_view_model_is_shown_earlier_views_that_lie_apart():
    class Watching(Oracle):
        views = 3

        def estimate(self, views):
            shown.append([each.fixed_from_camera[0, 3] for each in views])
            return np.ones((1, 1))

    shown, depth = [], DepthFallback(tiny_config({"depth.refine_scale": False}), Watching())
    for x_m in (0, 0.1, 0.3, 0.4, 0.6, 0.9, 20):
        depth.complete(dataclasses.replace(FRAMES[0], fixed_from_camera=scenes.matrix((x_m, 0, 0))))

    assert shown[-4:] == [[0, 0.3, 0.4], [0, 0.3, 0.6], [0.3, 0.6, 0.9], [20]]


def estimate_of(frame, wrong_by, seconds=100):
    return dataclasses.replace(
        frame,
        depth_m=frame.depth_m * wrong_by,
        stamp_ns=frame.stamp_ns + seconds * 10**9,
        estimated=True,
    )


@pytest.mark.parametrize(("wrong_by", "room"), [(0.6, 256), (2.0, 256), (1.0, 10), (1.1, 10)])
def test_an_estimate_takes_neither_tokens_nor_room_from_a_sensor_that_saw_the_same(wrong_by, room):
    memory = scenes.new_memory({"memory.max_stored": room})
    for frame in FRAMES[::4]:
        memory.observe(frame)
    measured = memory.keyframes

    for frame in FRAMES[::-1]:
        memory.observe(estimate_of(frame, wrong_by, 200 - 2 * FRAMES.index(frame)), replace=True)

    assert memory.keyframes[:6] == measured


def test_a_sensor_replaces_estimates_and_these_only_what_they_see_far_beyond():
    def tokens_left(*frames):
        memory = scenes.new_memory()
        for frame in frames:
            memory.observe(frame, late=True)
        own = [each for each in memory.keyframes if each.stamp_ns == first.stamp_ns]
        return sum(np.isfinite(each.points_m[:, 0]).sum() for each in own)

    first = estimate_of(FRAMES[0], 1.0, 0)
    later = dataclasses.replace(FRAMES[0], stamp_ns=FRAMES[9].stamp_ns)

    assert tokens_left(first, estimate_of(FRAMES[0], 1.2)) == tokens_left(first) == 80
    assert tokens_left(first, estimate_of(FRAMES[0], 2.5)) == 0
    assert tokens_left(first, later) == tokens_left(later, first) == 0
    assert 0 < tokens_left(first, FRAMES[2]) < 70


def test_the_engine_estimates_missing_depth_and_a_save_keeps_the_labels(
    tiny_model, wall_model, tmp_path
):
    engine = Engine(tiny_config({"depth.model": str(wall_model)}), tiny_model)

    def label():
        return engine.ask("?", max_new_tokens=1).depth_source

    engine.observe(dataclasses.replace(FRAMES[0], depth_m=None))
    assert_within(engine.memory.keyframes[0].points_camera_m[..., 2], 2.0, 1e-4)
    assert label() == "estimated"
    engine.observe(FRAMES[12])
    engine.save(tmp_path / "memory")
    engine.clear()
    engine.load(tmp_path / "memory")

    assert label() == "mixed"
    assert [each.estimated for each in engine.memory.keyframes] == [True, False]
    with pytest.raises(OneCanvasError, match=r"depth\.fallback"):
        off = Engine(tiny_config({"depth.fallback": False}), tiny_model)
        off.observe(dataclasses.replace(FRAMES[0], depth_m=None))


class TestInTheBackground:
    @pytest.fixture
    def start(self, monkeypatch):
        def with_loader(load, timed, settings=None, fetch=lambda: None):
            monkeypatch.setattr(fallback, "fetch_estimator", lambda _: fetch())
            monkeypatch.setattr(fallback, "load_estimator", lambda _: load())
            memory = scenes.new_memory({**scenes.EVERY_TOKEN, **(settings or {})})
            ingests.append(Ingest(memory, BackgroundEstimation(memory.config)))
            ingests[-1].discover({packet.topic: packet.msgtype for _, packet in timed}, {})
            return ingests[-1]

        ingests = []
        yield with_loader
        for each in ingests:
            each.estimation.close()

    @staticmethod
    def until(ingest, condition):
        deadline_s = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline_s
            time.sleep(0.01)
            ingest.advance(24)

    def stalled(self, start, timed, settings=None):
        """An ingest whose estimator is stuck on the first keyframe, with the rest sent since."""
        oracle = Oracle()
        oracle.go.clear()
        ingest = start(lambda: oracle, timed, settings)
        feed(ingest, [each for each in timed if each[0] <= 1])
        self.until(ingest, lambda: oracle.calls)
        feed(ingest, [each for each in timed if each[0] > 1])
        return ingest, oracle

    def test_a_slow_model_holds_nothing_up_and_goes_on_with_the_newest_view(
        self, start, monkeypatch
    ):
        ingest, oracle = self.stalled(start, scenes.packets(FRAMES, without_depth))
        assert ingest.estimation.waiting() <= 17
        with pytest.raises(OneCanvasError, match=r"yet to get its estimated depth|are skipped"):
            ingest.require_frames(24)

        monkeypatch.setattr(depth_queue, "_PATIENCE_S", 0)
        ingest.advance(24)  # which sheds the queue, before the model can take from it
        oracle.go.set()
        self.until(ingest, lambda: not ingest.estimation.waiting())

        stamps = [each.stamp_ns for each in ingest.memory.keyframes]
        assert stamps == [FRAMES[0].stamp_ns, FRAMES[-1].stamp_ns]
        assert ingest.cameras["camera"].stats.drops == {"estimator_busy": 22}

    def test_an_estimate_from_before_a_clear_is_not_remembered(self, start):
        timed = scenes.packets(FRAMES[:4], without_depth)
        ingest, oracle = self.stalled(start, [each for each in timed if each[0] < 4])

        ingest.clear()
        oracle.go.set()
        feed(ingest, [each for each in timed if each[0] == 4])
        self.until(ingest, lambda: not ingest.estimation.waiting())

        assert [each.stamp_ns for each in ingest.memory.keyframes] == [FRAMES[3].stamp_ns]

    def test_an_estimate_follows_a_map_that_moved_meanwhile(self, start):
        def map_at(x_m, stamp_ns):
            link = "map", "odom", (x_m, 0, 0, 0, 0, 0, 1)
            return writer.pack("/tf", writer.transforms(stamp_ns, link))

        timed = scenes.packets(FRAMES[:1], without_depth)
        timed = [(0, map_at(1.0, START_NS)), *timed, (2, map_at(3.0, START_NS + 10**9))]
        ingest, oracle = self.stalled(start, timed, {"frames.fixed": "map"})

        oracle.go.set()
        self.until(ingest, lambda: ingest.memory.keyframes)

        moved = ingest.memory.keyframes[0].fixed_from_camera - FRAMES[0].fixed_from_camera
        assert_within(moved[:3, 3], [3, 0, 0], 1e-6)

    def test_the_model_is_in_memory_only_while_a_camera_lacks_depth(self, start, monkeypatch):
        def load():
            loaded.append(weakref.ref(oracle := Oracle()))
            return oracle

        loaded, timed = [], outage(robot().packets(START_NS, 24), 2, 7)
        monkeypatch.setattr(depth_queue, "_LINGER_S", 0)
        ingest = start(load, timed)
        estimation, stats = ingest.estimation, ingest.cameras["camera"].stats
        self.until(ingest, lambda: estimation.ready)

        feed(ingest, [each for each in timed if each[0] <= 2])
        assert not loaded

        feed(ingest, [each for each in timed if 2 < each[0] < 7])
        self.until(ingest, lambda: stats.estimated and not estimation.waiting())
        assert [each() is not None for each in loaded] == [True]

        feed(ingest, [each for each in timed if 7 <= each[0] < 9])
        self.until(ingest, lambda: estimation.collect(stats.estimating) or not loaded[0]())
        assert not estimation.fallback.estimator

        before = stats.estimated
        feed(ingest, outage([each for each in timed if 9 <= each[0] < 15], 9, 99))
        self.until(ingest, lambda: stats.estimated > before)
        assert len(loaded) == 2

    def test_weights_that_cannot_be_had_are_named_and_tried_again(self, start, monkeypatch):
        def load():
            if not online.is_set():
                raise CheckpointError("No network.", "Plug it in.")
            return Oracle()

        online = threading.Event()
        monkeypatch.setattr(depth_queue, "_RETRY_S", 0.01)
        timed = outage(robot().packets(START_NS, 12, driving=False), 1, 99)
        ingest = start(load, timed, {"memory.policy": "coverage"}, fetch=load)
        self.until(ingest, lambda: ingest.estimation.failure)

        assert feed(ingest, [each for each in timed if each[0] < 10]) == ["sensor"]
        with pytest.raises(OneCanvasError, match=r"silent.*cannot be estimated. No net") as refusal:
            ingest.require_usable(ingest.newest_ns(), 10, max_frame_age_s=5)
        assert refusal.value.code is Code.STALE_FRAMES

        online.set()
        self.until(ingest, lambda: ingest.estimation.ready)
        feed(ingest, [each for each in timed if each[0] >= 10])
        self.until(ingest, lambda: depth_source(ingest.memory.keyframes) == "mixed")


class TestARecordingWithoutDepth:
    @pytest.fixture
    def bag(self, tmp_path):
        return scenes.write(tmp_path / "bag", scenes.packets(FRAMES[:3], without_depth))

    def test_a_plain_replay_estimates(self, bag, wall_model):
        settings = {"depth.model": str(wall_model), "depth.refine_scale": False}
        memory = scenes.new_memory({**settings, **scenes.EVERY_TOKEN})

        with Replay(bag, memory) as replay:
            replay.play()
            keyframes = memory.select(replay.query("?", Origin.centroid())).keyframes

        assert_within([each.points_camera_m[..., 2] for each in keyframes], 2.0, 1e-4)
        assert (len(keyframes), depth_source(keyframes)) == (3, "estimated")

    @pytest.mark.parametrize("family", ["v2", "da3"])
    def test_ask_canvas_and_save_say_that_they_estimated(self, request, run, bag, tmp_path, family):
        model = request.getfixturevalue("wall_model" if family == "v2" else "da3_models")
        options = "--set", f"depth.model={model if family == 'v2' else model[0]}"
        memory, asking = tmp_path / "memory", ("?", "--model", TINY, "--max-new-tokens", 1)

        (asked,) = json.loads(run("ask", bag, *asking, *options, "--at", 1.5, "--json")[1])
        drawn = run("canvas", bag, "--out", tmp_path / "c.npz", *options, "--at", 1.5, "--json")
        assert run("save", bag, "--out", memory, *options, "--at", 1.5)[0] == 0

        assert asked["depth_source"] == json.loads(drawn[1])["depth_source"] == "estimated"
        assert run("ask", memory, *asking)[1].splitlines()[1].endswith("[estimated depth]")

    def test_a_multi_view_model_alone_takes_its_scale_from_the_motion(self, da3_models, caplog):
        config = scenes.new_memory({"depth.model": str(da3_models[1])}).config

        assert DepthFallback(config).load().label.endswith("scaled by odometry")
        assert "Only the robot's motion" in caplog.text

    @pytest.mark.parametrize(
        ("setting", "message"),
        [
            ("depth.model=/nowhere", "cannot be estimated. The model '/nowhere' is not a folder"),
            ("depth.fallback=false", "set depth.fallback=true"),
        ],
    )
    def test_without_a_model_it_is_refused(self, run, bag, tmp_path, setting, message):
        status, _, errors = run("canvas", bag, "--out", tmp_path / "c.npz", "--set", setting)

        assert (status, message in errors.splitlines()[-1]) == (1, True), errors

    def test_the_doctor_needs_no_weights_to_say_that_depth_will_be_estimated(
        self, run, bag, monkeypatch
    ):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.snapshot_download", pytest.fail)

        status, out, _ = run("doctor", bag, "--json")

        assert status == 0
        assert any("depth will be estimated" in each for each in json.loads(out)["notes"])
        assert run("doctor", bag, "--set", "depth.model=/nowhere")[0] == 1

    def test_offline_the_doctor_wants_the_model_and_its_weights_in_the_cache(
        self, run, bag, wall_model, tmp_path, monkeypatch
    ):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        doctor = "doctor", bag, "--set", "depth.model=owner/wall", "--json"

        status, out, _ = run(*doctor)
        snapshot = depth_models.cached(wall_model, tmp_path, "owner/wall")

        (problem,) = json.loads(out)["problems"]
        assert status == 1
        assert "owner/wall is not in Hugging Face's cache" in problem["cause"]
        assert "HF_HUB_OFFLINE" in problem["remedy"]
        assert run(*doctor)[0] == 0
        (snapshot / "model.safetensors").unlink()
        assert json.loads(run(*doctor)[1])["problems"] == [problem]

    def test_offline_the_doctor_only_notes_the_model_where_a_sensor_works(self, run, tmp_path):
        timed = scenes.packets(FRAMES, lambda shot: shot.index > 19 and without_depth(shot))
        bag = scenes.write(tmp_path / "b", timed)

        status, out, _ = run("doctor", bag, "--set", "depth.wait_s=1")

        assert (status, "Note: The depth model" in out) == (0, True), out

    def test_the_doctor_calls_a_sensor_that_died_a_problem(self, run, tmp_path):
        timed = scenes.packets(FRAMES, lambda shot: shot.index > 9 and without_depth(shot))

        (problem,) = json.loads(run("doctor", scenes.write(tmp_path / "b", timed), "--json")[1])[
            "problems"
        ]

        assert "fell silent, so depth will be estimated for 14 of 24" in problem["cause"]
