import dataclasses
import json
import os
import signal
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pytest
import scenes
from support import ROOT, TINY, assert_within, observe_case, step_logits, tiny_config

from onecanvas_ros import Config, Engine, Frame, OneCanvasError, Query, Replay
from onecanvas_ros.core.geometry import level_pose
from onecanvas_ros.ingest.autosave import Saver
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.ingest.resume import Resume
from onecanvas_ros.memory import archive
from onecanvas_ros.sim import box_room

FRAMES = scenes.room_frames()


def filled(frames=FRAMES, settings=None):
    memory = scenes.new_memory(settings)
    for frame in frames:
        memory.observe(frame)
    return memory


def points_m(keyframes):
    return np.concatenate([each.points_m for each in keyframes])


def read(path, settings=None):
    return archive.read(path, scenes.new_memory(settings))[0]


@pytest.fixture
def saved(tmp_path):
    archive.save(filled(FRAMES[:4]).keyframes, tmp_path / "kitchen", archive.MapAnchor())
    return tmp_path / "kitchen"


def test_save_then_load_gives_the_same_logits_also_when_done_twice(engine, tmp_path):
    query, _ = observe_case(engine, "markers_320x240")
    expected = step_logits(engine, query)[1]

    for _ in range(2):
        engine.save(tmp_path / "kitchen")
        engine.clear()
        engine.load(tmp_path / "kitchen")
        engine.load(tmp_path / "kitchen")

        np.testing.assert_array_equal(step_logits(engine, query)[1], expected)


def test_a_file_of_format_version_1_opens():
    keyframes = read(ROOT / "test" / "saved" / "version-1")

    assert [each.stamp_ns for each in keyframes] == [1e9, 2e9]
    assert_within(points_m(keyframes), points_m(filled(box_room.lap(2, 64, 48)).keyframes), 1e-5)


def test_another_model_cuts_the_frames_its_own_way_and_what_was_gone_stays_gone(tmp_path):
    frames = box_room.lap(3, 640, 480)
    keyframes = list(filled(frames).keyframes)
    halved_m = keyframes[0].points_camera_m.copy()
    halved_m[:, :5] = np.nan
    keyframes[0] = dataclasses.replace(keyframes[0], points_camera_m=halved_m)
    archive.save(keyframes, tmp_path / "m", archive.MapAnchor())

    loaded = read(tmp_path / "m", {"model.image_size": "640x480"})

    fresh = filled(frames, {"model.image_size": "640x480"}).keyframes
    assert np.isnan(loaded[0].points_camera_m[:, :10]).all()
    assert np.median(np.abs(points_m(loaded[1:]) - points_m(fresh[1:]))) < 0.005
    assert np.abs(loaded[1].photo.image.astype(int) - fresh[1].photo.image).mean() < 2


def test_a_loaded_memory_is_placed_and_comes_before_frames_of_an_earlier_clock(tiny_model, saved):
    engine, pose = (
        Engine(tiny_config({"model.image_size": "320x240"}), tiny_model),
        scenes.matrix((40, 2, 0), z=1),
    )
    engine.observe(dataclasses.replace(FRAMES[9], stamp_ns=5))

    engine.load(saved, fixed_from_saved=pose)
    engine.observe(dataclasses.replace(FRAMES[10], stamp_ns=6))

    chosen = engine.memory.select(Query("?")).keyframes
    assert [each.stamp_ns for each in chosen] == [*(each.stamp_ns for each in FRAMES[:4]), 5, 6]
    assert_within(chosen[0].fixed_from_camera, pose @ FRAMES[0].fixed_from_camera, 1e-9)


SAVING = """
import os, sys
from pathlib import Path
import cv2, scenes
from onecanvas_ros import OneCanvasError
from onecanvas_ros.memory import archive

memory = scenes.new_memory()
for frame in scenes.room_frames():
    memory.observe(frame)
if sys.argv[2] == "kill":
    calls, encode = iter(range(1, 20)), cv2.imencode
    cv2.imencode = lambda *a: encode(*a) if next(calls, 0) else os.kill(os.getpid(), 9)
try:
    archive.save(memory.keyframes, Path(sys.argv[1]), archive.MapAnchor())
except OneCanvasError as error:
    print(error)
"""


def test_a_kill_during_a_save_leaves_the_previous_memory_whole(saved):
    before = saved.read_bytes()

    ended = subprocess.run(
        [sys.executable, "-c", SAVING, saved, "kill"], cwd=ROOT / "test" / "helpers"
    )

    assert ended.returncode == -signal.SIGKILL
    assert saved.read_bytes() == before
    assert len(list(saved.parent.iterdir())) == 2
    archive.save(read(saved), saved, archive.MapAnchor())
    assert sorted(each.name for each in saved.parent.iterdir()) == ["kitchen", "kitchen.1"]


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(saved, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    size = saved.stat().st_size + 50_000
    script = (
        f'mount -t tmpfs -o size={size} none "$1" && cp "$2" "$1/m" && "$3" -c "$4" "$1/m" "" '
        '&& cmp "$2" "$1/m" && ls -A "$1"'
    )
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run(
        [*private, "mount", "-t", "tmpfs", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("needs a private mount namespace for a small disk")

    ended = subprocess.run(
        [*private, "sh", "-c", script, "sh", disk, saved, sys.executable, SAVING],
        cwd=ROOT / "test" / "helpers",
        capture_output=True,
        text=True,
        check=True,
    )

    message, *files = ended.stdout.splitlines()
    assert "No space left on device. Any earlier save is still whole. Free some space" in message
    assert files == ["m"]


def test_saving_never_replaces_another_kind_of_file_or_a_memory_with_nothing(saved, tmp_path):
    (tmp_path / "notes").write_text("mine")

    for keyframes, path, message in (
        (read(saved), tmp_path / "notes", "not a saved memory"),
        (read(saved), tmp_path, "not a saved memory"),
        ([], saved, "empty"),
    ):
        with pytest.raises(OneCanvasError, match=message):
            archive.save(keyframes, path, archive.MapAnchor())

    assert (tmp_path / "notes").read_text() == "mine"
    assert len(read(saved)) == 4


def rewritten(change):
    def harm(path):
        with zipfile.ZipFile(path) as old:
            members = {name: old.read(name) for name in old.namelist()}
        manifest = json.loads(members["onecanvas-memory.json"])
        change(manifest, members)
        members["onecanvas-memory.json"] = json.dumps(manifest)
        with zipfile.ZipFile(path, "w") as new:
            for name, data in members.items():
                new.writestr(name, data)

    return harm


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "not a zip file"),
        (lambda path: path.unlink(), "No such file"),
        (rewritten(lambda manifest, _: manifest.update(version=2)), "version 2.*Upgrade"),
        (rewritten(lambda _, members: members.pop("2/depth.png")), "2/depth.png"),
        (rewritten(lambda _, members: members.update({"1/colour.jpg": b"x"})), "cannot identify"),
        (
            rewritten(
                lambda manifest, _: manifest["keyframes"][0].update(fixed_from_camera=[2] * 16)
            ),
            "rigid",
        ),
    ],
)
def test_a_damaged_file_is_refused_and_changes_nothing(engine, saved, harm, message):
    engine.observe(FRAMES[9])
    harm(saved)

    with pytest.raises(OneCanvasError, match=message):
        engine.load(saved)

    assert len(engine.memory.keyframes) == 1


def test_a_saved_memory_is_a_source_that_answers_as_its_recording_does(run, tmp_path):
    bag = scenes.write(tmp_path / "bag", scenes.packets(FRAMES))
    assert run("save", bag, "--out", tmp_path / "m", "--at", 20.5)[0] == 0

    def asked(*source):
        (result,) = json.loads(run("ask", *source, "Where?", "--model", TINY, "--json")[1])
        return [result[key] for key in ("answer", "origin", "frames", "tokens")]

    assert asked(tmp_path / "m") == asked(bag, "--at", 20.5)
    assert run("doctor", tmp_path / "m")[0] == 0
    assert "Leave out --at" in run("ask", tmp_path / "m", "?", "--at", 1, "--model", TINY)[2]


def test_a_merge_allows_for_what_was_observed_and_loaded_while_it_ran(saved):
    rays = box_room.pixel_rays(box_room.lens(320, 240), 320, 240)
    emptied = [
        Frame(*box_room.render(pose, rays, []), box_room.lens(320, 240), pose, (50 + at) * 10**9)
        for at, pose in enumerate(each.fixed_from_camera for each in FRAMES[:4])
    ]
    at_once, in_parts = filled([*FRAMES[2:4], *emptied]), filled(FRAMES[2:4])
    at_once.restore(read(saved))

    first, second = (in_parts.merge(read(saved), in_parts.keyframes) for _ in range(2))
    assert len(in_parts.keyframes) == 2
    for frame in emptied:
        in_parts.observe(frame)

    assert in_parts.adopt(first)
    assert in_parts.adopt(second)
    np.testing.assert_array_equal(points_m(in_parts.keyframes), points_m(at_once.keyframes))
    assert np.isnan(points_m(in_parts.keyframes[:4])).sum() > np.isnan(points_m(read(saved))).sum()


def join(ingest, *saved):
    joining = ingest.begin_load(*saved)
    return joining.finish(joining.merge())


def booted(folder, frames, map_from_odom, settings=None):
    """Ingest after a run in which the map, if any, holds the frames' own coordinates."""
    odom_from_map = np.linalg.inv(scenes.matrix_of(map_from_odom or scenes.IDENTITY))

    def condition(shot):
        shot.set_pose(odom_from_map @ shot.frame.fixed_from_camera)
        if map_from_odom:
            link = "map", "odom", map_from_odom
            shot.tf.transforms += writer.transforms(shot.frame.stamp_ns, link).transforms

    with Replay(
        scenes.write(folder, scenes.packets(frames, condition)), scenes.new_memory(settings)
    ) as replay:
        replay.play()
    return replay.ingest


@pytest.mark.parametrize("fixed", ["odom", "map"])
def test_the_map_places_a_memory_from_an_earlier_boot(tmp_path, fixed):
    today = level_pose((-3, 1, 0), 2.0)
    earlier = booted(tmp_path / "1", FRAMES[:6], level_pose((1, 2, 0), 0.5))
    archive.save(earlier.memory.keyframes, tmp_path / "m", earlier.place(0))
    ingest = booted(tmp_path / "2", later(FRAMES[2:4]), today, {"frames.fixed": fixed})

    join(ingest, *archive.read(tmp_path / "m", ingest.memory), None)

    fixed_from_map = np.linalg.inv(scenes.matrix_of(today)) if fixed == "odom" else np.eye(4)
    expected = [fixed_from_map @ each.fixed_from_camera for each in FRAMES[:6] + FRAMES[2:4]]
    assert_within([each.fixed_from_camera for each in ingest.memory.keyframes], expected, 1e-6)


def test_a_memory_follows_a_map_that_moves_while_it_is_merged(tmp_path):
    earlier = booted(tmp_path / "1", FRAMES[:6], level_pose((1, 2, 0), 0.5))
    archive.save(earlier.memory.keyframes, tmp_path / "m", earlier.place(0))
    ingest = booted(tmp_path / "2", later(FRAMES[2:4]), level_pose((-3, 1, 0), 2.0))
    joining = ingest.begin_load(*archive.read(tmp_path / "m", ingest.memory), None)
    merge, corrected = joining.merge(), level_pose((-2, 1, 0), 2.0)

    ingest.poses.buffer.add("map", "odom", corrected, ingest.newest_ns() + 10**9)
    joining.finish(merge)

    odom_from_map = np.linalg.inv(scenes.matrix_of(corrected))
    expected = [odom_from_map @ each.fixed_from_camera for each in FRAMES[:6]]
    assert_within([each.fixed_from_camera for each in ingest.memory.keyframes[:6]], expected, 1e-6)


def test_without_a_map_a_saved_memory_needs_a_pose(tmp_path, saved):
    ingest = booted(tmp_path / "bag", later(FRAMES[2:4]), None)

    with pytest.raises(OneCanvasError, match="odometry starts anew"):
        join(ingest, *archive.read(saved, ingest.memory), None)


def test_autosave_sets_aside_a_memory_that_this_one_does_not_continue(tmp_path, saved):
    settings = {"memory.file": str(saved), "memory.autosave_s": 1e-9}
    ingest = booted(tmp_path / "bag", later(FRAMES[2:4]), None, settings)
    saver = Saver(ingest)

    def autosave(frame):
        ingest.memory.observe(frame)
        saver.tick()
        saver.read(saved).result()  # after the autosave, on the same thread

    autosave(FRAMES[14])
    autosave(FRAMES[15])
    ingest.clear()
    saver.tick()
    ingest.memory.observe(FRAMES[16])
    saver.close()

    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == [1, 4, 4]
    assert read(tmp_path / "kitchen.2")[0].stamp_ns == FRAMES[0].stamp_ns


@pytest.mark.parametrize("whole", [True, False])
def test_the_nodes_file_is_replaced_only_by_a_memory_that_loaded_all_of_it(tmp_path, saved, whole):
    settings = {"memory.file": str(saved), "memory.max_stored": 9 if whole else 3}
    ingest = booted(tmp_path / "bag", later(FRAMES[2:4]), None, settings)
    saver = Saver(ingest)
    saver.finish_load(saved, saver.merge(*saver.read(saved).result()[1:], np.eye(4)).result())

    saver.save(saved).result()

    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == (
        [6] if whole else [3, 4]
    )


def test_an_autosave_from_before_a_load_does_not_replace_the_loaded_file(tmp_path, saved):
    settings = {"memory.file": str(saved), "memory.autosave_s": 1e-9}
    saver = Saver(booted(tmp_path / "bag", later(FRAMES[2:3]), None, settings))
    last_step = saver.merge(*saver.read(saved).result()[1:], np.eye(4)).result()
    go = threading.Event()
    saver._thread.start(go.wait)
    saver.tick()  # queues a snapshot of one keyframe
    by_request = saver.save(saved)  # and so does ~/save, which cannot be dropped

    saver.finish_load(saved, last_step)
    go.set()
    by_request.result(30)

    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == [1, 4]


def test_loading_the_nodes_file_gives_the_last_runs_memory_though_a_save_came_first(
    tmp_path, saved
):
    saver = Saver(booted(tmp_path / "bag", later(FRAMES[2:4]), None, {"memory.file": str(saved)}))
    saver.save(saved).result()

    path, keyframes, _ = saver.read(saved).result()

    assert (path.name, len(keyframes)) == ("kitchen.1", 4)


def test_a_memory_put_in_the_wrong_place_is_refused(tmp_path):
    archive.save(filled().keyframes, tmp_path / "m", archive.MapAnchor())
    ingest = booted(tmp_path / "bag", FRAMES[12:18], None)

    with pytest.raises(OneCanvasError, match="agrees on only"):
        join(
            ingest, *archive.read(tmp_path / "m", ingest.memory), scenes.matrix((-1, -2, 0), z=-1.5)
        )

    assert len(ingest.memory.keyframes) == 6


def test_a_saved_memory_keeps_its_place_through_python_and_can_be_read_in_its_map(engine, tmp_path):
    map_from_odom = level_pose((1, 2, 0), 0.5)
    memory = booted(tmp_path / "bag", FRAMES[:6], map_from_odom).memory
    archive.save(memory.keyframes, tmp_path / "m", memory.place)
    engine.load(tmp_path / "m")
    engine.save(tmp_path / "m")
    in_map = scenes.new_memory({"frames.fixed": "map"})

    archive.load(tmp_path / "m", in_map)

    poses = [each.fixed_from_camera for each in FRAMES[:6]]
    assert_within([each.fixed_from_camera for each in in_map.keyframes], poses, 1e-6)
    assert_within(in_map.place.robot[:3], poses[-1][:3, 3], 1e-6)
    with pytest.raises(OneCanvasError, match="cannot tell where 'earth' is"):
        archive.load(tmp_path / "m", scenes.new_memory({"frames.fixed": "earth"}))


def test_a_large_saved_memory_gives_the_canvas_of_its_recording(data, run, tmp_path):
    bag = data / "hololens_lounge" / "lounge_bag"
    run("save", bag, "--out", tmp_path / "m")

    for name, source in (("a.npz", bag), ("b.npz", tmp_path / "m")):
        run("canvas", source, "--out", tmp_path / name)

    np.testing.assert_equal(dict(np.load(tmp_path / "a.npz")), dict(np.load(tmp_path / "b.npz")))


def looking_on(ingest, frames):
    for at_s, packet in scenes.packets(frames):
        ingest.feed(packet, at_s)


def later(frames):
    return [dataclasses.replace(each, stamp_ns=each.stamp_ns + 10**12) for each in frames]


@pytest.mark.parametrize("off", [{}, {"xyz": (1, 0, 0)}, {"z": np.pi / 2}, {"z": np.pi}], ids=str)
@pytest.mark.parametrize("start", [0, 9])
def test_a_loaded_memory_is_used_only_in_the_place_that_the_views_confirm(tmp_path, off, start):
    archive.save(filled().keyframes, tmp_path / "m", archive.MapAnchor())
    ingest = trial_ingest(Config())
    ingest.discover({each.topic: each.msgtype for _, each in scenes.packets(FRAMES[:1])}, {})

    assert join(ingest, *archive.read(tmp_path / "m", ingest.memory), scenes.matrix(**off)) is None
    assert not ingest.memory.keyframes
    for frame in later(FRAMES[start : start + 13]):
        looking_on(ingest, [frame])
        loaded = [each for each in ingest.memory.keyframes if each.restored]
        for each, true in zip(loaded, FRAMES, strict=False):
            assert_within(each.fixed_from_camera, true.fixed_from_camera, 0.06)

    assert len(loaded) == len(FRAMES)


def restarted(tmp_path, frames, map_from_odom, **settings):
    """A robot that starts in a map of which a memory has been saved, and its saver."""
    before = booted(tmp_path / "first", FRAMES, scenes.IDENTITY)
    archive.save(before.memory.keyframes, tmp_path / "m", before.place(99))
    settings = {"memory": {"file": str(tmp_path / "m"), **settings}}
    ingest = booted(tmp_path / "second", later(frames), map_from_odom, settings)
    resume = Resume(ingest, saver := Saver(ingest))
    for _ in range(4):
        resume.tick()
        saver._thread.join()
    return ingest, saver


def test_a_robot_that_restarts_in_the_same_map_picks_its_memory_up(tmp_path):
    map_from_odom = scenes.seven(scenes.matrix((1, 2, 0), z=0.7))

    ingest, _ = restarted(tmp_path, FRAMES[5:18], map_from_odom)

    loaded = [each for each in ingest.memory.keyframes if each.restored]
    assert len(loaded) == len(FRAMES)
    in_map = scenes.matrix_of(map_from_odom) @ loaded[0].fixed_from_camera
    assert_within(in_map, FRAMES[0].fixed_from_camera, 1e-6)


def test_a_robot_without_that_map_neither_uses_its_old_memory_nor_displaces_it(tmp_path):
    ingest, saver = restarted(tmp_path, FRAMES[5:7], None, autosave_s=1e-9)

    saver.close()

    assert len(ingest.memory.keyframes) == 2
    assert [len(read(each)) for each in tmp_path.glob("m*")] == [len(FRAMES)]


def test_a_memory_that_waits_to_be_verified_keeps_its_file(tmp_path, saved):
    saver = Saver(booted(tmp_path / "bag", FRAMES[12:14], None, {"memory.file": str(saved)}))
    last_step = saver.merge(*saver.read(saved).result()[1:], np.eye(4)).result()

    assert saver.finish_load(saved, last_step) is None
    saver.save(saved).result()

    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == [2, 4]


def test_a_save_keeps_the_other_memory_that_it_replaces(run, tmp_path, saved):
    saver = Saver(booted(tmp_path / "bag", FRAMES[12:14], None))
    run("save", scenes.write(tmp_path / "3", scenes.packets(FRAMES[:3])), "--out", saved)

    saver.save(saved).result()
    saver.save(saved).result()

    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == [2, 3, 4]


def test_small_memories_do_not_push_out_a_large_one(tmp_path, saved):
    ingest = booted(tmp_path / "bag", FRAMES[12:13], None, {"memory.file": str(saved)})
    saver = Saver(ingest)
    for frame in FRAMES[13:20]:
        ingest.clear()
        ingest.memory.observe(frame)
        saver.save(saved).result()
    path, keyframes, _ = saver.read(saved).result()
    for frame in FRAMES[:7]:  # and so for a robot that restarts each time
        archive.save(filled([frame]).keyframes, saved, archive.MapAnchor())

    assert (path.name, len(keyframes)) == ("kitchen.5", 4)
    assert [len(read(each)) for each in sorted(tmp_path.glob("kitchen*"))] == [1] * 5 + [4]


def test_a_memory_with_bad_geometry_is_not_saved(tmp_path, saved):
    huge = dataclasses.replace(FRAMES[0], depth_m=4 * FRAMES[0].depth_m)
    settings = {"memory.file": str(saved), "memory.autosave_s": 1e-9}
    saver = Saver(booted(tmp_path / "bag", [huge], None, settings))

    with pytest.raises(OneCanvasError, match=r"not fit to be saved.*floor 3.3. m under"):
        saver.save(saved)
    saver.close()

    assert [len(read(each)) for each in tmp_path.glob("kitchen*")] == [4]


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(OneCanvasError, match="not a regular file"):
        read(tmp_path / "pipe")


@pytest.mark.parametrize("command", [["canvas"], ["views"], ["ask", "--model", "none"]], ids=str)
def test_no_picture_is_written_over_its_source(run, saved, command):
    source = saved.rename(saved.with_suffix(".png"))
    before = source.read_bytes()
    saved.with_name("link.png").symlink_to(source)
    question = ["How far is the box?"] * (command[0] == "ask")

    status, _, errors = run(*command, source, *question, "--out", saved.with_name("link.png"))

    assert (status, source.read_bytes()) == (2, before)
    assert "it is the SOURCE" in errors
