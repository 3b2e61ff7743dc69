"""Each label is worked out again from the tokens alone, as the model would have to."""

import cmath
import json
import math
import re
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency, chisquare

from onecanvas_ros.core.records import MARK, TokenLayout
from onecanvas_ros.datasets.curriculum import FAMILIES, ORIGIN, Host, draw_sample, procedural_room
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.memory.canvas.placement import place

TASKS = [task for family in FAMILIES.values() for task in family]
HOSTS = [procedural_room(np.random.default_rng(seed)) for seed in range(20)]
POOL = 10**9


@cache
def samples(task):
    seed = TASKS.index(task)
    return [draw_sample(HOSTS, POOL, np.random.default_rng([seed, at]), task) for at in range(300)]


def marked(sample):
    """The tokens that look like each mark, without its anchor."""
    shown = ~np.isin(np.arange(len(sample.rows)), sample.marks)
    return [np.flatnonzero(shown & (sample.rows == sample.rows[each])) for each in sample.marks]


def clouds(sample):
    return [sample.points_m[each] for each in marked(sample)]


def whole(task):
    """The samples of which no marked box can have lost a token by lying at the origin."""
    kept = [
        each
        for each in samples(task)
        if not any(((c.min(0) < 0.1) & (c.max(0) > -0.1)).all() for c in clouds(each) if len(c))
        and all(len(c) >= 8 for c in clouds(each))
    ]
    assert len(kept) > 200
    return kept


def middle(cloud):
    return (cloud.min(axis=0) + cloud.max(axis=0)) / 2


def options(sample):
    return dict(re.findall(r"([A-D])\. (.+?)(?=  [A-D]\. |$)", sample.question))


def chosen(sample):
    return options(sample)[sample.answer]


def leftwards_deg(stand, faced, target):
    stand, faced, target = (complex(*each[:2]) for each in (stand, faced, target))
    return math.degrees(cmath.phase((target - stand) / (faced - stand)))


def gap_m(one, other):
    """Between the nearest tokens, if the slab between them proves that no points are nearer."""
    distances_m = cdist(one, other)
    at, to = np.unravel_index(distances_m.argmin(), distances_m.shape)
    axis = (other[to] - one[at]) / distances_m.min()
    assert (other @ axis).min() - (one @ axis).max() == pytest.approx(distances_m.min(), abs=1e-6)
    return distances_m.min()


def test_distance_is_the_gap_between_surfaces():
    for sample in whole("distance"):
        true_m = gap_m(*clouds(sample))
        assert true_m > 0.05 and abs(float(sample.answer) - true_m) <= 0.05 + 1e-9


def test_nearest_wins_by_its_margin():
    for sample in whole("nearest"):
        first, *others = clouds(sample)
        gaps_m = [gap_m(first, each) for each in others]
        assert "ABCD"[np.argmin(gaps_m)] == sample.answer
        assert sorted(gaps_m)[1] - min(gaps_m) >= 0.05


def test_floor_is_the_area_under_both_boxes():
    for sample in samples("floor"):
        heights_m = sample.points_m[:, 2].round(9)
        # Only corners and the top face reach a box's own height.
        tops = [level for level, count in Counter(heights_m).items() if count >= 4]
        tops.remove(heights_m.min())
        areas = [ConvexHull(sample.points_m[heights_m == each, :2]).volume for each in tops]
        assert len(areas) == 2 and float(sample.answer) == pytest.approx(sum(areas), abs=0.051)
        assert len(set(sample.rows)) == len(sample.rows)


def side_name(level, left_deg):
    side, size = "left" if left_deg > 0 else "right", abs(left_deg)
    return {
        "easy": (side, 15 <= size <= 165),
        "medium": ("back" if size > 135 else side, 15 <= size <= 117 or size >= 165),
        "hard": (f"{'front' if size < 90 else 'back'}-{side}", 15 <= size % 90 <= 75),
        "four_way": (
            "front" if size < 45 else "back" if size > 135 else side,
            not 30 < size % 90 < 60,
        ),
    }[level]


@pytest.mark.parametrize("level", ["easy", "medium", "hard", "four_way"])
def test_a_direction_holds_from_any_token_of_each_box(level):
    rng = np.random.default_rng(0)
    for sample in whole(f"direction_{level}"):
        anchors_m = sample.points_m[sample.marks]
        np.testing.assert_allclose(anchors_m, [middle(each) for each in clouds(sample)], atol=1e-9)
        assert side_name(level, leftwards_deg(*anchors_m)) == (chosen(sample), True)
        for corners_m in zip(*(rng.permutation(each)[:20] for each in clouds(sample)), strict=True):
            assert side_name(level, leftwards_deg(*corners_m))[0] == chosen(sample)


@pytest.mark.parametrize("level", ["easy", "medium", "hard"])
def test_from_the_camera_front_is_farther_along_the_canvas(level):
    for sample in samples(f"camera_{level}"):
        canvas = place(
            sample.points_m, sample.frame_index, sample.frame_count, ORIGIN, TokenLayout()
        )
        right_m, _, farther_m = np.subtract(*canvas.offsets_m[sample.marks])
        left_deg = -math.degrees(math.atan2(right_m, farther_m))
        assert side_name(level, left_deg) == (chosen(sample), True)
        assert not any(map(len, marked(sample)))


def test_the_clock_runs_clockwise_from_ahead():
    for sample in samples("clock"):
        hour = int(sample.answer.removesuffix(" o'clock"))
        left_deg = leftwards_deg(*sample.points_m[sample.marks])
        assert abs(math.remainder(30 * hour + left_deg, 360)) <= 7.5 and 1 <= hour <= 12


@pytest.mark.parametrize("turns", [1, 2, 3, 4])
def test_following_the_route_needs_the_answers_turns(turns):
    lengths = Counter()
    for sample in whole(f"route_{turns}"):
        here, faced, goal, *stops = map(middle, clouds(sample))
        heading, taken = faced - here, []
        for stop in stops:
            left_deg = leftwards_deg(here, here + heading, stop)
            if abs(left_deg) > 1e-6:
                assert 60 <= abs(left_deg) <= 120 or (abs(left_deg) >= 150 and stop is stops[0])
                taken.append(
                    "Back" if abs(left_deg) >= 150 else "Left" if left_deg > 0 else "Right"
                )
            here, heading = stop, stop - here
        assert np.array_equal(here, goal)
        assert chosen(sample) == ", ".join(f"Turn {each}" for each in taken)
        assert sample.question.count("[please fill in].") == len(taken)
        assert len(set(options(sample).values())) == len(options(sample))
        lengths[len(taken)] += 1
    assert set(lengths) == {turns, turns + 1} and min(lengths.values()) > 80


def test_order_follows_each_boxs_earliest_token():
    for sample in samples("order"):
        rows = sample.rows[sample.marks]
        first = [sample.frame_index[sample.rows == each].min() for each in rows]
        assert len(set(first)) == 4
        assert chosen(sample) == ", ".join(f"p{first.index(each) + 1}" for each in sorted(first))


def test_a_frustum_holds_what_its_camera_saw_and_not_what_is_behind_it():
    host = HOSTS[0]
    setting = Setting(host, np.random.default_rng(0), turn=True)
    seen = setting.in_view(setting.points_m)
    assert seen[setting.frame_index, np.arange(seen.shape[1])].all() and seen.mean() < 0.3


def test_sight_is_what_rays_between_the_tokens_find():
    shares = defaultdict(list)
    for sample in whole("sight")[:150]:
        observer, target = clouds(sample)
        rays = middle(observer) + np.linspace(0, 1, 60)[:, None, None] * (target - middle(observer))
        blocked = np.zeros(len(target), bool)
        for row in set(sample.rows) - set(sample.rows[sample.marks]):
            cloud = sample.points_m[sample.rows == row]
            if len(cloud) > 16:  # the blocker, whose sides follow the axes
                blocked |= ((rays > cloud.min(0)) & (rays < cloud.max(0))).all(axis=2).any(axis=0)
            else:
                assert cdist(cloud, rays[::2, ::8].reshape(-1, 3)).min() > 0.01
        shares[sample.answer].append(1 - blocked.mean())
    # These rays end on the target's surface, which spreads them wider than the task's own.
    assert np.median(shares["no"]) == 0 and max(shares["no"]) < 0.3
    assert min(shares["yes"]) > 0.05 and 0.3 < np.mean(np.array(shares["yes"]) > 0.85) < 0.7


def lookalikes(sample):
    """The centres of the counted boxes, each found as the midpoint of its four long diagonals."""
    cloud = clouds(sample)[-1]
    first, second = np.triu_indices(len(cloud), 1)
    sums, counts = np.unique((cloud[first] + cloud[second]).round(8), axis=0, return_counts=True)
    return sums[counts >= 3] / 2


@pytest.mark.parametrize("task", ["count", "parity", "thirds"])
def test_counts_are_of_the_boxes_that_are_there(task):
    counts = []
    for sample in samples(task)[:100]:
        if np.linalg.norm(clouds(sample)[0], axis=1).min() > 0.4:
            counts.append(count := len(lookalikes(sample)))
            said = {"count": count, "parity": ("even", "odd")[count % 2], "thirds": "no"}
            said["thirds"] = "no" if count % 3 else "yes"
            assert sample.answer == str(said[task]) and sample.blank == sample.marks
    assert len(counts) > 50 and min(counts) == 1 and 12 <= max(counts) <= 15


def test_a_side_count_is_of_the_boxes_in_that_quarter():
    degrees = {"in front of me": 0, "on my left": 90, "behind me": 180, "on my right": -90}
    for sample in whole("side")[:150]:
        asked = next(each for words, each in degrees.items() if words in sample.question)
        pose_m = sample.points_m[sample.marks[:2]]
        off = [math.remainder(leftwards_deg(*pose_m, at) - asked, 360) for at in lookalikes(sample)]
        assert 0 < int(sample.answer) == sum(abs(each) < 45 for each in off) < len(off) <= 6


def test_readout_gives_the_bounds_of_each_mark_in_order_nearest_first():
    for sample in whole("readout"):
        bounds = [[*middle(each), *np.ptp(each, axis=0)] for each in clouds(sample)]
        said = [each["bbox_3d"] for each in json.loads(sample.answer)]
        np.testing.assert_allclose(said, bounds, atol=0.005 + 1e-9)
        assert (np.diff(np.linalg.norm(np.array(bounds)[:, :3], axis=1)) > 0).all()


@pytest.mark.parametrize("task", TASKS)
def test_the_question_alone_does_not_beat_the_prior(task):
    """A guesser learns from half the samples, by the whole question or by an option's text."""
    drawn = samples(task)
    if task in ("distance", "floor", "readout"):
        assert len({each.question for each in drawn}) <= 4  # it can tell nothing but the format
        return
    taught, tested = drawn[:150], drawn[150:]
    by_question, right, offered = defaultdict(Counter), Counter(), Counter()
    for each in taught:
        by_question[each.question][each.answer] += 1
        offered.update(options(each).values())
        right.update([options(each).get(each.answer)])
    common = Counter(each.answer for each in taught).most_common(1)[0][0]

    def by_text(sample):
        return max(
            options(sample),
            key=lambda at: right[options(sample)[at]] / (offered[options(sample)[at]] + 1),
        )

    def by_memory(sample):
        return max(by_question[sample.question].items(), key=lambda x: x[1], default=[common])[0]

    has_options = bool(options(drawn[0]))
    prior = np.mean([1 / len(options(s)) if has_options else s.answer == common for s in tested])
    for guess in (by_memory, by_text) if has_options else (by_memory,):
        assert np.mean([guess(each) == each.answer for each in tested]) < prior + 0.12  # 3 sigma


def test_families_are_even_and_so_are_their_tasks():
    drawn = Counter(
        draw_sample(HOSTS, POOL, np.random.default_rng(seed)).task for seed in range(1200)
    )
    expected = [200 / len(family) for family in FAMILIES.values() for _ in family]
    assert len(TASKS) == 22 and chisquare([drawn[each] for each in TASKS], expected).pvalue > 0.001


def test_frames_do_not_tell_marked_boxes_from_distractors():
    table = np.zeros((2, 32), int)
    for sample in samples("distance"):
        rows, first = np.unique(sample.rows, return_index=True)
        assert 6 <= len(rows) - 2 <= 12
        np.add.at(
            table, (np.isin(rows, sample.rows[sample.marks]) * 1, sample.frame_index[first]), 1
        )
    assert chi2_contingency(table).pvalue > 0.001


@pytest.mark.parametrize("task", TASKS)
def test_every_task_can_be_drawn_from_a_robot_that_never_moved(task):
    room = HOSTS[0]
    own = room.frame_index == 0
    parked = Host(room.points_m[own], room.frame_index[own], room.cameras[:1], room.half_view[:1])
    sample = draw_sample([parked], 64, np.random.default_rng(0), task)
    assert sample.question.count(MARK) == len(sample.marks)
    assert np.isfinite(sample.points_m).all() and (np.diff(sample.frame_index) >= 0).all()
