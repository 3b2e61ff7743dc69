"""Measured views, of scenes that are built here box by box."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from stacks import BLUE, CUBE, FRONT, RED, STEPS, boxes, look
from support import assert_within

from onecanvas_ros import Config, Origin, Query, Reasoner
from onecanvas_ros.bench.views import score_counts
from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError
from onecanvas_ros.core.records import Selection
from onecanvas_ros.datasets.orthomind import draw_sample
from onecanvas_ros.datasets.orthomind.samples import draw_stack
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.world import Box
from onecanvas_ros.views.measuring import measure_views
from onecanvas_ros.views.projection import State
from onecanvas_ros.views.region import Region
from onecanvas_ros.views.render import draw_views
from onecanvas_ros.views.render_stack import sketch_stack
from onecanvas_ros.views.text import trimmed


@pytest.fixture(scope="module")
def steps():
    return look(boxes(STEPS))


@pytest.mark.parametrize("index", range(3))
def test_a_measured_stack_has_the_text_that_the_model_learns(index):
    sample = draw_sample(0, "train", "block_count", index, size=(64, 64))
    views = measure_views(look(boxes(draw_stack(0, "train", index), (0.24,) * 3)), FRONT)
    assert views.text == sample.views and views.stack.text_gives_count
    assert views.stack.count == int(sample.answers[0]) and not views.note
    assert_within(views.stack.box_m, 0.24, 0.01)


def test_the_front_is_the_side_nearest_the_robot_whichever_way_it_faces(steps):
    from_plus_x = measure_views(steps, Origin.at((2.2, -0.4, 1.1), 1.0))
    assert from_plus_x.text.splitlines() == [
        "Front view, left to right, bottom up: 1: cube, cube, cube; 2: cube; 3: cube, cube.",
        "Left view, back to front, bottom up: 1: cube, cube, cube; 2: cube, cube.",
        "Top view, left to right, front to back: 1: cube, cube; 2: empty, cube; 3: cube, empty.",
    ]
    assert abs(from_plus_x.region.yaw_rad) == pytest.approx(math.pi, abs=0.02)


def test_the_count_is_the_same_in_a_turned_and_distant_frame(steps):
    moved = Region((5e5, 4e6, -30), CUBE, 0.6).fixed_from_own
    keyframes = [replace(each, fixed_from_camera=moved @ each.fixed_from_camera) for each in steps]
    origin = Origin.at((moved @ (*FRONT.position_m, 1))[:3], 0)
    views = measure_views(keyframes, origin)
    assert views.stack.lowest.tolist() == views.stack.highest.tolist() == STEPS
    assert_within(views.stack.region.centre_m, (5e5, 4e6, -29.55), 0.02)


def test_views_show_true_positions_colours_and_distances():
    things = [
        Box((0.1, -0.6, 0), (0.5, -0.3, 0.8), RED),
        Box((-0.6, 0.2, 0), (-0.3, 0.7, 0.4), BLUE),
    ]
    region = Region((0, 0, 0.55), (1.6, 2.0, 1.0))
    views = measure_views(look(things, height_m=1.5), Origin.at((-3, 0, 1), 0), region)

    def span_m(view, channel):
        """Top, left, bottom and right of a colour, from the view's corner, and its distance."""
        own = view.rgb[..., channel] > 2 * view.rgb[..., 1].astype(int)
        cells = np.argwhere(own)
        edges_m = np.array([*cells.min(axis=0), *cells.max(axis=0) + 1]) * view.cell_m
        return [*edges_m, np.median(view.distance_m[own])]

    assert_within(span_m(views.front, 0), (0.25, 1.3, 1.0, 1.6, 0.9), 0.05)
    assert_within(span_m(views.left, 0), (0.25, 0.3, 1.0, 0.7, 1.3), 0.05)
    assert_within(span_m(views.top, 0), (0.3, 1.3, 0.7, 1.6, 0.25), 0.05)
    assert_within(span_m(views.top, 2), (1.1, 0.3, 1.4, 0.8, 0.65), 0.05)
    assert views.front.state[5, 10] == State.EMPTY and views.front.distance_m[5, 10] == np.inf
    assert views.stack is None and views.text is None and views.note


def test_space_behind_a_screen_is_unknown_and_never_empty():
    screen = Box((0.3, -0.5, 0), (0.35, 0.5, 1.4), RED)
    region = Region((0, 0, 0.5), (1.2, 0.8, 0.6))
    keyframes = look([screen], [0])
    views = measure_views(keyframes, Origin.at((2.2, 0, 1.1), math.pi), region)
    assert (views.front.state == State.SURFACE).mean() > 0.95
    rows = np.arange(len(views.top.state)) * views.top.cell_m
    assert (views.top.state[rows < 0.85] == State.UNKNOWN).all()
    assert (views.top.state[rows > 1.05] == State.EMPTY).all()
    assert np.isnan(views.top.distance_m[rows < 0.85]).all()
    from_behind = measure_views(keyframes, Origin.at((-2.2, 0, 1.1), 0), region)
    assert (from_behind.front.state == State.DOUBTFUL).mean() > 0.95
    violet = [(draw_views(each) == (205, 195, 230)).all(axis=2) for each in (views, from_behind)]
    assert violet[0][:, 480:].mean() > 0.2 and not violet[0][:, :460].any()


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_from_one_side_the_count_is_a_range_that_holds_what_is_hidden(hidden):
    heights = [[1, 0], [hidden, 3], [0, 2]]
    views = measure_views(look(boxes(heights), [85, 90, 95]), FRONT)
    least, most = views.count_range
    assert least == 6 and most >= 8 and views.stack.count is None and views.text is None
    assert "other sides" in views.note


def test_a_well_is_a_range_until_it_is_seen_from_above():
    well = boxes([[3, 3, 3], [3, 2, 3], [3, 3, 3]])
    low = look(well)
    assert measure_views(low, FRONT).count_range == (24, 27)
    views = measure_views(low + look(well, [0, 90], height_m=4.5), FRONT)
    assert views.stack.count == 26 and views.text and not views.stack.text_gives_count


@pytest.mark.parametrize("index", range(6))
def test_a_sketch_of_a_stack_is_its_generated_picture_but_for_the_edges(index):
    cast = draw_sample(0, "train", "block_count", index).image
    painted = sketch_stack(trimmed(draw_stack(0, "train", index)))
    for one, other in ((cast, painted), (painted, cast)):
        near_an_edge = cv2.dilate((other.sum(axis=2) == 0).astype(np.uint8), np.ones((5, 5)))
        assert near_an_edge[(one != other).any(axis=2)].all()


def test_measured_views_open_the_reasoning_only_where_they_tell_the_count():
    reasoner = Reasoner(Config(views={"model": "demo-views", "measured": True}))
    query = Query("How many blocks are there in the picture?")
    sample = draw_sample(0, "test", "block_count", 1, max_grid=3, size=(64, 64))
    stack = boxes(draw_stack(0, "test", 1, 3))

    answer = reasoner.answer(query, Selection(tuple(look(stack)), FRONT, 0, 0))

    assert (answer.views, answer.depth_source) == (sample.views, "sensor")
    assert answer.text == sample.answers[0] and answer.frames_used > 1
    well = look(boxes([[3, 3, 3], [3, 2, 3], [3, 3, 3]]))
    with pytest.raises(NoFramesError, match="do not determine"):
        reasoner.answer(query, Selection(tuple(well), FRONT, 0, 0))
    wide = look(boxes([[1], [2], [1], [1]]))
    with pytest.raises(InvalidQueryError, match=r"taught 3\. Its measured count is 5"):
        reasoner.answer(query, Selection(tuple(wide), FRONT, 0, 0))


def test_seams_divide_a_block_of_oblong_boxes():
    views = measure_views(look(boxes(np.full((2, 3), 2), (0.45, 0.3, 0.22))), FRONT)
    assert views.stack.count == 12
    assert_within(views.stack.box_m, (0.3, 0.45, 0.22), 0.01)


@pytest.mark.parametrize("bearing", range(0, 90, 9))
def test_seams_seen_from_one_place_never_give_a_wrong_count(bearing):
    keyframes = look(boxes(np.full((3, 3), 1 + bearing % 2), (0.35, 0.3, 0.25)), [bearing])
    least, most = measure_views(keyframes, FRONT).count_range or (0, math.inf)
    assert least <= 9 * (1 + bearing % 2) <= most


def test_without_seams_steps_must_show_the_size_or_it_must_be_given():
    assert measure_views(look(boxes(STEPS, seams=False)), FRONT).stack.count == 7
    block = look(boxes(np.full((2, 3), 2), (0.45, 0.25, 0.22), seams=False))
    views = measure_views(block, FRONT)
    assert views.stack is None and "size of one box" in views.note
    for size_m in ((0.45, 0.25, 0.22), (0.25, 0.45, 0.22)):
        assert measure_views(block, FRONT, box_m=size_m).stack.count == 12
    assert measure_views(block, FRONT, box_m=(0.35, 0.35, 0.3)).stack is None


def test_tape_along_the_tops_does_not_double_the_count():
    tape = [Box((x - 0.02, -0.401, 0.25), (x + 0.02, 0.401, 0.301), RED) for x in (-0.2, 0.2)]
    views = measure_views(look(boxes(np.ones((2, 2), int), (0.4, 0.4, 0.3)) + tape), FRONT)
    assert views.count_range[0] == 4


def test_furniture_is_not_a_stack():
    seat, back = Box((-1, -0.4, 0), (1, 0.4, 0.4), RED), Box((-1, -0.4, 0), (1, -0.2, 0.8), RED)
    arms = [Box((x, -0.4, 0), (x + 0.2, 0.4, 0.6), RED) for x in (-1, 0.8)]
    views = measure_views(look([seat, back, *arms]), FRONT)
    assert views.stack is None and min(views.region.size_m[:2]) > 5
    arch = [*boxes([[2], [0], [0], [2]]), *boxes([[1]] * 4, base_m=0.6)]
    assert "saw through" in measure_views(look(arch), FRONT).note


def test_a_smaller_thing_on_top_widens_the_count():
    parcel = Box((0.0, -0.45, 0.3), (0.18, -0.15, 0.6), BLUE)
    views = measure_views(look([*boxes(STEPS), parcel]), FRONT, box_m=CUBE)
    assert views.count_range == (7, 8)


def test_a_box_that_was_taken_or_added_counts_as_last_seen(steps):
    fewer = look(boxes([[3, 1, 0], [1, 0, 1]]))
    assert measure_views(steps + fewer, FRONT).stack.count == 6
    assert measure_views(fewer + steps, FRONT).stack.count == 7
    assert measure_views(steps + fewer[1:2], FRONT).count_range == (6, 7)


def test_a_region_picks_out_a_stack_on_a_pallet_beside_other_things():
    pallet = Box((-0.4, -0.5, 0), (0.4, 0.5, 0.14), (120, 85, 50))
    post = Box((0.6, 0.5, 0), (0.73, 0.63, 1.0), BLUE)
    keyframes = look([pallet, post, *boxes(STEPS, base_m=0.14)])
    assert measure_views(keyframes, FRONT).stack is None
    views = measure_views(keyframes, FRONT, Region((0, 0, 0.72), (0.9, 1.1, 1.2)))
    assert views.stack.lowest.tolist() == views.stack.highest.tolist() == STEPS


def test_a_region_that_cuts_the_top_off_gives_no_count(steps):
    cut = measure_views(steps, FRONT, Region((0, 0, 0), (0.9, 1.1, 1.25)))
    snug = measure_views(steps, FRONT, Region((0, 0, 0.46), (0.9, 1.1, 0.92)))
    assert cut.stack is None and "above the region" in cut.note
    assert snug.stack.count == np.sum(STEPS)


def test_estimated_depth_is_drawn_but_not_counted(steps):
    views = measure_views([replace(each, estimated=True) for each in steps], FRONT)
    assert views.stack is None and "estimated" in views.note
    assert (views.top.state == State.DOUBTFUL).any()


def test_what_cannot_be_measured_is_refused(steps):
    with pytest.raises(NoFramesError, match="looks at the region"):
        measure_views(steps, FRONT, Region((40, 0, 0), CUBE))
    lost = [replace(steps[0], fixed_from_camera=np.full((4, 4), np.nan))]
    with pytest.raises(NoFramesError, match="No surface"):
        measure_views(lost, FRONT)
    for size_m in ((1, 1, 0), (1, -1, 1), (1, 1, math.nan), (1, 1, 1e3), (1, 1)):
        with pytest.raises(InvalidQueryError, match="region's size"):
            Region((0, 0, 0), size_m)
        with pytest.raises(InvalidQueryError, match="size of a box"):
            measure_views(steps, FRONT, box_m=size_m)
    with pytest.raises(InvalidQueryError, match="finite"):
        Region((0, math.inf, 0), CUBE)


@pytest.mark.parametrize("size_m", [(0.05,) * 3, (100,) * 3, (5.9, 0.05, 5.9), (3, 3, 0.1)])
def test_regions_of_any_allowed_size_give_views(steps, size_m):
    views = measure_views(steps[:2], FRONT, Region((0.2, 0.45, 0.45), size_m), CUBE)
    assert 0 < views.front.state.size <= 160**2 and draw_views(views).shape[1] == 1400
    assert views.stack is None or views.count_range[0] <= 7


def test_the_simulated_robot_circles_its_stack_and_faces_it():
    drive = Drive(Scenario(2, 20, stack=((1, 2),)))
    poses = np.array([drive.route.pose(at) for at in np.linspace(0, drive.route.visits[0].at_s, 9)])
    offsets = (drive.stack.centre_m - poses[:, :2]) @ (1, 1j)
    assert np.ptp(abs(offsets)) < 0.01 and abs(poses[-1, 2] - poses[0, 2]) == pytest.approx(
        math.tau
    )
    assert_within(np.angle(offsets * np.exp(-1j * poses[:, 2])), 0, 0.01)


def test_a_drive_round_a_stack_counts_it_through_ingest_and_memory():
    scores = score_counts(Config(), [1])
    assert scores["whole_round"]["exact"] == 1 and scores["quarter_round"]["wrong"] == 0
