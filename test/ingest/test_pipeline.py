"""Pairing and the gate, on streams at a camera's real rate."""

import dataclasses
from functools import cache

import numpy as np
import pytest
import scenes

from onecanvas_ros import OneCanvasError
from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.geometry import pose_matrix
from onecanvas_ros.ingest.camera import frame_builder
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.sim import box_room, synthetic_messages

START_NS = scenes.START_NS


@cache
def robot():
    return synthetic_messages.Robot(160, 120)


def fed(timed, settings=None, ingest=None):
    timed = list(timed)
    if ingest is None:
        ingest = Ingest(scenes.new_memory(settings))
        ingest.discover({packet.topic: packet.msgtype for _, packet in timed}, {})
    for at_s, packet in timed:
        ingest.feed(packet, at_s)
    return ingest


def stamps(ingest):
    return [each.stamp_ns for each in ingest.memory.keyframes]


def test_only_keyframes_are_decoded_and_every_frame_is_accounted_for(monkeypatch):
    decoded, decode = [], frame_builder.decode_colour
    monkeypatch.setattr(
        frame_builder, "decode_colour", lambda each: decoded.append(1) or decode(each)
    )

    ingest = fed(robot().packets(START_NS, 20))

    stats = ingest.cameras["camera"].stats
    assert len(decoded) == stats.kept == 40
    assert (
        stats.kept + stats.skipped == stats.paired == stats.received[synthetic_messages.RGB] == 600
    )
    assert len(stamps(ingest)) == 40
    assert np.diff(stamps(ingest)).min() >= 0.5e9


@pytest.mark.parametrize(
    "late",
    [
        synthetic_messages.RGB,
        synthetic_messages.DEPTH,
        "/tf",
        "/tf_static",
        synthetic_messages.INFO,
    ],
)
def test_keyframes_do_not_depend_on_which_topic_arrives_late(late):
    timed = list(robot().packets(START_NS, 5))
    delayed = [(at_s + 0.7 * (each.topic == late), each) for at_s, each in timed]

    ingest = fed(sorted(delayed, key=lambda each: each[0]))

    assert stamps(ingest) == stamps(fed(timed))
    assert not ingest.cameras["camera"].stats.drops


def test_depth_at_a_fifth_of_the_colour_rate_is_no_problem(caplog):
    counter = iter(range(10**6))
    timed = robot().packets(START_NS, 10)

    ingest = fed(
        each
        for each in timed
        if each[1].topic != synthetic_messages.DEPTH or next(counter) % 5 == 0
    )

    assert len(stamps(ingest)) >= 19
    assert not ingest.problems(10)
    assert "Dropped" not in caplog.text


def test_waiting_images_are_bounded_and_each_loss_is_counted():
    timed = robot().packets(START_NS, 5)

    ingest = fed((each for each in timed if each[1].topic != "/tf"), {"sync.wait_s": 60})

    assert ingest.cameras["camera"].stats.drops == {"no_transform": 150 - limits.WAITING_MESSAGES}


def test_a_camera_that_falls_silent_makes_frames_stale_and_is_named():
    timed = robot().packets(START_NS, 40, driving=False)
    ingest = fed(each for each in timed if each[0] < 2 or each[1].topic != synthetic_messages.DEPTH)

    with pytest.raises(
        OneCanvasError, match=f"{synthetic_messages.DEPTH} has been silent"
    ) as refusal:
        ingest.require_usable(ingest.newest_ns(), 40)

    assert refusal.value.code is Code.STALE_FRAMES


def parked(scene_at, seconds=40):
    """A short drive, then one noisy frame a second from the last place."""
    rng, drive = np.random.default_rng(0), scenes.room_frames()[:6]
    last = drive[-1]
    rays, frames = box_room.pixel_rays(last.intrinsics, 320, 240), list(drive)
    for second in range(1, seconds):
        rgb, depth_m = box_room.render(last.fixed_from_camera, rays, scene_at(second, last))
        rgb = np.clip(rgb * rng.uniform(0.8, 1.2) + rng.normal(0, 6, rgb.shape), 0, 255)
        depth_m = depth_m + rng.normal(0, 0.005, depth_m.shape) * depth_m**2
        frames.append(
            dataclasses.replace(
                last,
                rgb=rgb.astype(np.uint8),
                depth_m=np.where(rng.random(depth_m.shape) < 0.1, 0, depth_m),
                stamp_ns=last.stamp_ns + second * 10**9,
            )
        )
    return fed(scenes.packets(frames)), [each.stamp_ns for each in drive]


def box_ahead(frame, right_m, size_m, colour):
    centre_m = (frame.fixed_from_camera @ pose_matrix((right_m, 0, 2, 0, 0, 0, 1)))[:3, 3]
    return centre_m - size_m / 2, centre_m + size_m / 2, colour


def test_parking_keeps_the_same_keyframes_and_they_stay_fresh():
    ingest, drive = parked(lambda second, frame: box_room.FURNITURE)

    assert stamps(ingest) == drive
    assert ingest.memory.age_s(ingest.newest_ns()) == 0


@pytest.mark.parametrize("colour", [(20, 20, 20), box_room.WALLS[2]], ids=["dark", "camouflaged"])
def test_a_change_in_front_of_a_parked_robot_replaces_its_newest_keyframe(colour):
    def scene_at(second, frame):
        return box_room.FURNITURE + [box_ahead(frame, 0, 0.2, colour)] * (second >= 4)

    ingest, drive = parked(scene_at, seconds=8)

    assert stamps(ingest) == [*drive[:-1], drive[-1] + 4 * 10**9]


def test_passers_by_do_not_make_a_parked_robot_forget_the_room():
    def scene_at(second, frame):
        return [*box_room.FURNITURE, box_ahead(frame, second % 3 - 1, 0.5, (20, 20, 20))]

    ingest, drive = parked(scene_at)

    assert stamps(ingest) == [*drive[:-1], drive[-1] + 39 * 10**9]
