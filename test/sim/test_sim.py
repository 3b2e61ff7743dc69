import json
import re
from collections import Counter

import numpy as np
import pytest
import scenes

pytest.importorskip("embreex", reason="the simulator's ray caster has no build for this machine")

from onecanvas_ros import Config, Replay
from onecanvas_ros.bench.memory import thing_of_tokens
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.sim import box_room
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.questions import draw_questions
from onecanvas_ros.sim.world import KINDS


def driven(seed, **options):
    drive = Drive(Scenario(seed, camera_hz=2, **options))
    for _ in drive.packets():
        pass
    return drive


def test_depth_agrees_with_a_separate_ray_caster(monkeypatch):
    drive = Drive(Scenario(3, rooms=1))
    world = drive.worlds[0][1]
    walls = (*world.rooms[0].low_m, 0), (*world.rooms[0].high_m, 2.6), (0, 0, 0)
    monkeypatch.setattr(box_room, "WALLS", walls)
    boxes = [(box.low_m, box.high_m, box.colour) for each in world.things for box in each.parts]

    for at_s in (0, 3, 6):
        rays = box_room.pixel_rays(box_room.lens(320, 240), 320, 240)
        expected_m = box_room.render(drive.world_from_camera(at_s), rays, boxes)[1]
        assert (np.abs(drive.view(at_s)[1] - expected_m) < 1e-4).mean() > 0.9999


@pytest.mark.parametrize("seed", range(8))
def test_the_robot_visits_every_room_and_touches_nothing(seed):
    drive = Drive(Scenario(seed, 400, rooms=7, moves=5))
    low_m, high_m = (
        np.array(
            [getattr(box, side) for box in drive.worlds[0][1].building if 0 <= box.low_m[2] < 1.3]
        )[:, :2]
        for side in ("low_m", "high_m")
    )

    for at_s in np.arange(0, 400, 0.5):
        here_m = drive.route.pose(at_s)[:2]
        assert np.linalg.norm(here_m - here_m.clip(low_m, high_m), axis=1).min() > 0.3
        assert min(each.distance_m(here_m) for each in drive.world_at(at_s).things) > 0.25
    assert {each.room for each in drive.route.visits} == set(range(7))
    assert drive.worlds[0][1].things != drive.worlds[-1][1].things


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"moves": 3}),
        (10, {"rooms": 100, "seconds": 12}),
        (2, {"rooms": 1, "seconds": 12}),
    ],
)
def test_questions_are_many_balanced_and_about_things_seen(seed, options):
    drive = driven(seed, **options)

    rows = draw_questions(drive)

    assert len(rows) >= 24
    assert len({row["type"] for row in rows}) == 7
    sides = Counter(row["answer"] for row in rows if row["type"] == "direction")
    assert max(sides.values()) <= sides.total() / 2
    for kind in ("nearest", "appearance_order"):
        first = [
            f"the {row['answer']} or" in row["question"] for row in rows if row["type"] == kind
        ]
        assert np.mean(first) == 0.5
    names = np.array([each.name for each in drive.worlds[0][1].things])
    for row in rows:
        for name in {each for each in names if each in row["question"]}:
            assert (drive.glimpsed_s[names == name] <= row["at"]).sum() == 1
            assert drive.seen_s[names == name].min() <= row["at"]


def test_true_answers_agree_with_what_replay_puts_on_the_canvas(run, tmp_path):
    assert run("sim", "--seed", 5, "--out", tmp_path, "--seconds", 30, "--rooms", 2)[0] == 0
    rows = [json.loads(line) for line in (tmp_path / "questions.jsonl").read_text().splitlines()]
    drive, memory = Drive(Scenario(5, 30, 2)), trial_ingest(Config()).memory
    names = [each.name for each in drive.worlds[0][1].things]
    checked = 0

    with Replay(tmp_path / "bag", memory) as replay:
        for row in (each for each in rows if each["type"] in ("direction", "distance")):
            replay.play(row["at"])
            thing = names.index(re.search(r"the (\w+ \w+) from me", row["question"])[1])
            points_m = np.concatenate(
                [each.points_m[thing_of_tokens(drive, each) == thing] for each in memory.keyframes]
            )
            if len(points_m) < 8:
                continue
            right, _, ahead = offsets_from(replay.robot_origin(), points_m).T
            if row["type"] == "distance":
                assert -0.1 < np.hypot(right, ahead).min() - float(row["answer"]) < 0.35
            else:
                leads = {"right": right, "left": -right, "front": ahead, "behind": -ahead}
                assert max(leads, key=lambda side: leads[side].mean()) == row["answer"]
            checked += 1

    assert checked >= 6
    assert run("doctor", tmp_path / "bag")[0] == 0


def test_a_seed_gives_the_same_drive_and_nothing_is_overwritten(run, tmp_path):
    options = (
        "--seconds",
        12,
        "--depth-noise",
        0.002,
        "--drift",
        0.01,
        "--loop-closures",
        "--moves",
        1,
    )
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert run("sim", "--seed", seed, "--out", tmp_path / name, *options)[0] == 0

    a, b, c = (scenes.replayed(tmp_path / name / "bag")[1].points_m.tolist() for name in "abc")
    assert a == b != c
    status, _, errors = run("sim", "--out", tmp_path / "a")
    assert (status, "already holds a bag" in errors) == (1, True)


def test_a_nursery_has_smaller_furniture_in_the_same_rooms(run, tmp_path):
    options = "--seed", 5, "--rooms", 1, "--seconds", 12, "--furniture-scale"
    assert run("sim", *options, "nan", "--out", tmp_path)[0] == 2
    usual, small = (
        Drive(Scenario(5, rooms=1, furniture_scale=each)).world_at(0) for each in (1, 0.6)
    )

    assert small.building == usual.building
    for thing in small.things:
        share = thing.bounds_m[1][2] / KINDS[thing.kind][0][2]
        assert 0.6 * 0.8 <= share <= 0.6 * 1.15
