"""What has appeared and what has gone."""

import dataclasses
import gc
import json
import math
import weakref

import numpy as np
import pytest
import scenes
from support import assert_within

pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import CRATE, STEPS, Scene, block
from one_crate import parked, save_detector

from onecanvas_ros import Config, Engine, OneCanvasError, Query, Replay
from onecanvas_ros.bench.changes import run_drive
from onecanvas_ros.core.change_question import span_s
from onecanvas_ros.memory import archive
from onecanvas_ros.memory.changes import Ledger
from onecanvas_ros.objects import Detection, Locator
from onecanvas_ros.objects.render import crop_image

MUG = block("bag", (1.6, -0.5, 0.3), (1.7, -0.4, 0.42))
START_S = scenes.START_NS / 1e9


class Redness:
    """Takes what is red on the left for a crate."""

    vocabulary, min_score = ("crate", "bag"), 0.5

    def detect(self, keyframe, names):
        image = keyframe.photo.image.astype(int)
        places = np.argwhere((image[..., 0] > 2 * image[..., 2])[:, : image.shape[1] // 2])
        if not len(places):
            return []
        box = np.array([places.min(axis=0), places.max(axis=0) + 1]) / image.shape[:2]
        return [Detection("crate", 0.95, tuple(box[:, ::-1].ravel()))]


def watched(folder, *stages, settings=None):
    locator = Locator(scenes.new_memory(settings), Redness())
    with Replay(
        scenes.write(folder / "bag", scenes.packets(parked(*stages))), locator.memory
    ) as replay:
        replay.play()
    return locator


def gist(places):
    return [
        (e.appeared, e.label, e.before_ns / 1e9 - START_S, e.noticed_ns / 1e9 - START_S)
        for e in places
    ]


def redness(jpeg):
    rgb = crop_image(jpeg).astype(int)
    return (rgb[..., 0] > 2 * rgb[..., 2]).mean()


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    """A parked robot, whose one keyframe is replaced as the crate goes and as a mug comes."""
    return watched(tmp_path_factory.mktemp("swap"), (5, (CRATE,)), (15, ()), (3, (MUG,)))


def test_changes_have_their_place_time_label_and_crops(swapped):
    went, came = swapped.changes()

    assert len(swapped.memory.keyframes) == 1
    assert gist([went, came]) == [(False, "crate", 5, 6), (True, "", 20, 21)]
    assert_within([went.position_m, came.position_m], [(2.25, 0.6, 0.35), (1.65, -0.45, 0.36)], 0.1)
    assert min(redness(went.crop_before), redness(came.crop_after)) > 0.1
    assert max(redness(went.crop_after), redness(came.crop_before)) == 0
    assert swapped.changes(scenes.START_NS + 10**10) == [came]


def test_a_thing_that_has_gone_is_reported_as_gone(swapped):
    objects, (gone,), _ = swapped.search("crate")

    assert not objects
    assert (gone.last_seen_ns / 1e9 - START_S, gone.gone_ns / 1e9 - START_S) == (5, 6)
    assert_within(gone.position_m, (2.25, 0.6, 0.3), 0.1)
    assert gone.goal is None and "has gone" in gone.no_goal_reason


def test_a_moved_thing_is_at_its_new_place_and_gone_from_its_old_one():
    scene = Scene(CRATE).look()
    scene.things = (block("crate", (2.0, -1.4, 0), (2.5, -0.6, 0.6)),)

    (here,), (gone,), _ = scene.look().locator.search("crate")

    assert_within([here.position_m[1], gone.position_m[1]], [-1, 0.6], 0.1)
    assert (gone.last_seen_ns, gone.gone_ns) == (3, 4)


def test_questions_about_the_past_are_answered_whatever_the_method(swapped, parser_model):
    config = Config(query={"parser": parser_model})
    engine = Engine(config, None, swapped.memory, Redness())

    def ask(question, method="canvas"):
        return engine.ask(question, swapped.memory.place.origin, method=method).text

    assert ask("What has changed?").startswith("crate went: 2.1")
    assert ask("what's changed in the last 10 seconds").startswith("something appeared: 1.6")
    assert ask("Has anything moved in the last second?") == "no change seen"
    assert ask("When did you last see the crate?", "measured") == "18 s ago; it has gone"


@pytest.mark.parametrize(
    ("question", "seconds"),
    [
        ("What is different here?", math.inf),
        ("Any changes since 5 minutes ago?", 300),
        ("Did anything change over the past hour?", 3600),
        ("What changed in the last two days?", 172800),
        ("What has changed the colour of the wall?", None),
        ("What is new on my left?", None),
    ],
)
def test_the_span_of_a_question_is_read(question, seconds):
    assert (span_s(question) if Query(question).method == "measured" else None) == seconds


def test_a_time_that_cannot_be_read_is_refused():
    with pytest.raises(OneCanvasError, match="how far back 'since lunch' is"):
        span_s("What has changed since lunch?")


def test_what_only_passes_by_is_no_change(tmp_path):
    walk = [(1, (block("bed", (2, y_m, 0), (2.4, y_m + 0.4, 1.7)),)) for y_m in (-1, -0.4, 0.2)]

    assert not watched(tmp_path, (3, ()), *walk, (3, ()), (4, (CRATE,)), (3, ())).changes()


def test_only_the_newest_changes_are_kept_and_they_hold_no_features(tmp_path):
    stages = [(11, (CRATE,) * (index % 2)) for index in range(5)]

    locator = watched(tmp_path, *stages, settings={"memory.max_changes": 2})

    assert gist(locator.changes()) == [(True, "crate", 33, 34), (False, "crate", 44, 45)]
    photo = weakref.ref(locator.memory.keyframes[0].photo)
    locator.memory.observe(parked((1, (MUG,)), start_s=60)[0], replace=True)
    gc.collect()
    assert photo() is None


def test_changes_survive_save_and_load_and_move_with_the_memory(swapped, tmp_path):
    archive.save(swapped.memory.keyframes, tmp_path / "m", swapped.memory.place)
    loaded = Locator(scenes.new_memory(), Redness())

    for _ in range(2):
        archive.load(tmp_path / "m", loaded.memory, scenes.matrix((10, 0, 0)))

    assert gist(loaded.changes()) == gist(swapped.changes())
    for new, old in zip(loaded.changes(), swapped.changes(), strict=True):
        assert_within(np.subtract(new.position_m, old.position_m), (10, 0, 0), 1e-6)
        assert redness(new.crop_before) == pytest.approx(redness(old.crop_before), abs=0.05)
    assert len(loaded.search("crate").gone) == 1


def test_what_changed_while_the_robot_was_off_is_found_at_the_load():
    wall_art = [block("bed", (3.0, y_m, 0), (3.5, y_m + 0.5, 1.5)) for y_m in (-0.6, 1.4)]
    saved = [
        dataclasses.replace(e, restored=True) for e in Scene(*wall_art).look().memory.keyframes
    ]
    now = Scene(CRATE, *wall_art).look(STEPS[1:])

    now.memory.restore(saved)

    (came,) = Ledger(now.memory.keyframes).reported()
    assert came.appeared and CRATE.distance_m(came.points_m.mean(axis=0)) < 0.01


def test_a_drifting_robot_reports_what_was_moved_added_and_removed():
    assert +run_drive(Config(), 1, drift=0.02) == {"drives": 1, "changes": 4, "reported": 4}


@pytest.mark.parametrize("room", ["lounge", "office", "living_room"])
def test_a_real_room_in_which_nothing_moved_has_no_change(data, room):
    with Replay(data / "rooms" / room / "bag", memory := scenes.new_memory()) as replay:
        replay.play()

    assert not Ledger(memory.keyframes).reported()


def test_the_commands_list_changes_and_what_has_gone(run, tmp_path):
    bag = scenes.write(
        tmp_path / "bag", scenes.packets(parked((5, (CRATE,)), (15, ()), (3, (MUG,))))
    )
    save_detector(tmp_path / "detector")
    options = (
        "--model",
        "none",
        "--detector",
        tmp_path / "detector",
        "--set",
        "locate.min_side_px=64",
    )

    everything = run("changes", bag, "--out", tmp_path / "changes.png", *options)[1]
    (late,) = json.loads(run("changes", bag, "--since", 10, "--json", *options)[1])
    located = run("locate", bag, "backpack", *options)[1]

    assert (
        everything.startswith("backpack went: 2.1")
        and "between 18 s ago and 17 s ago" in everything
    )
    assert (late["change"], late["noticed"] - START_S) == ("appeared", 21)
    assert "gone; last seen there 18 s ago" in located
    assert (tmp_path / "changes.png").read_bytes().startswith(b"\x89PNG")
