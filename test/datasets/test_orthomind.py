"""The OrthoMind-3D generators, their folders and their rewards."""

import itertools
import json
import math
import re
from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.curriculum.direction_tasks import FOUR_WAY, HARD, _bearings
from onecanvas_ros.datasets.orthomind import (
    BOX_SUFFIX,
    TASKS,
    DatasetSpec,
    blocks,
    draw_sample,
    generate_folder,
    heights,
    last_box,
    objects,
    read_folder,
    slack_reward,
    solids,
    split_response,
    strict_reward,
    write_folder,
)
from onecanvas_ros.datasets.orthomind.samples import draw_stack
from onecanvas_ros.views.sense import other_sense, right_and_front
from onecanvas_ros.views.text import stack_text

SMALL = 160, 120


def listed(line):
    """A line of a stack's view text, as {number: entries}."""
    return {int(at): words.split(", ") for at, words in re.findall(r"(\d+): ([a-z, ]+)", line)}


@pytest.mark.parametrize(
    ("n", "counts", "cubes"),
    [(2, (81, 66, 61, 45), (2, 6)), (3, (262_144, 27_743, 27_512, 9_456), (2, 15))],
)
def test_enumeration_gives_the_known_counts(n, counts, cubes):
    maps = heights.every_map(n)
    unique = heights.is_unique(maps)
    filling = unique & heights.fills_grid(maps)
    kept = filling & heights.is_readable(maps)
    assert (maps.shape[-1], unique.sum(), filling.sum(), kept.sum()) == counts
    totals = maps[..., kept].sum(axis=(0, 1))
    assert (totals.min(), totals.max()) == cubes


@pytest.mark.parametrize("n", [2, 3])
def test_a_map_is_unique_when_no_other_has_its_views(n):
    maps = heights.every_map(n)
    views = np.vstack([maps.max(axis=0), maps.max(axis=1), (maps > 0).reshape(n * n, -1)])
    codes = 4 ** np.arange(len(views), dtype=np.int64) @ views
    _, group, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    assert (heights.is_unique(maps) == (sizes[group] == 1)).all()


@pytest.mark.parametrize(("n", "least", "most"), [(4, 10, 26), (5, 18, 45)])
def test_searched_stacks_pass_every_rule(n, least, most):
    rng = np.random.default_rng(n)
    for _ in range(10):
        stack = heights.searched_stack(n, "train", rng)
        assert max(*stack.shape, stack.max()) == n and least <= stack.sum() <= most
        for (x, y), height in np.ndenumerate(stack):
            lines = stack[x].tolist(), stack[:, y].tolist()
            settled = (max(at) == height and (height == 1 or at.count(height) == 1) for at in lines)
            assert height == 0 or any(settled)
            before = np.diagonal(stack[x:, y:])[1:]
            assert all(each - d < max(height, 1) for d, each in enumerate(before, 1))


def test_the_view_text_of_a_stack_worked_by_hand():
    assert stack_text(np.array([[2, 0], [1, 1]])).splitlines() == [
        "Front view, left to right, bottom up: 1: cube; 2: cube, cube.",
        "Left view, back to front, bottom up: 1: cube, cube; 2: cube.",
        "Top view, left to right, front to back: 1: cube, cube; 2: empty, cube.",
    ]
    front, left, top = stack_text(np.array([[1, 2], [0, 0], [1, 0]]), "{}{}{}".format).splitlines()
    assert front.endswith(": 1: 200; 3: 010, 011.")
    assert left.endswith(": 1: 200; 2: 010, 011.")
    assert top.endswith(": 1: empty, 200; 3: 011, 000.")


def test_no_seed_or_grid_puts_a_held_out_stack_in_training():
    stacks = {
        split: {
            str(draw_stack(seed, split, index, grid).tolist())
            for seed, grid, count in ((0, 2, 40), (1, 3, 9000), (2, 4, 20))
            for index in range(count)
        }
        for split in ("train", "test")
    }
    assert len(stacks["train"]) > 8000 and len(stacks["test"]) > 900
    assert not stacks["train"] & stacks["test"]


def test_no_held_out_set_of_solids_is_in_training():
    rng = np.random.default_rng(0)
    train, test = (
        {
            frozenset((each.shape, each.size) for each in solids.draw_scene(False, split, rng))
            for _ in range(count)
        }
        for split, count in (("train", 1000), ("test", 100))
    )
    assert not train & test


def test_block_traces_follow_from_their_views_and_reach_the_true_count():
    for index in range(66):
        sample = draw_sample(3, "train", "block_count", index, 5, (64, 64))
        *views, box = sample.trace.splitlines()
        front, left, top = map(listed, views[:3])
        expected, total = [], 0
        for number, cells in top.items():
            for depth in (len(cells) - at for at, each in enumerate(cells) if each == "cube"):
                pair = len(front[number]), len(left[depth])
                total += min(pair)
                expected.append(
                    f"Front {number}, left {depth}: min{pair} = {min(pair)}, total {total}."
                )
        assert views[3:] == expected
        assert total == draw_stack(3, "train", index).sum()
        assert sample.answers == (str(total),) and box == f"\\boxed{{{total}}}"


def test_a_stack_is_drawn_with_larger_x_on_the_left_and_its_edges_show():
    image = blocks.count_blocks(np.array([[1], [0], [2]]), SMALL).image
    faces, count = ndimage.label((image == (102, 153, 230)).all(axis=2))
    assert (np.bincount(faces.ravel())[1:] > 20).sum() == 3 + 5
    rows, columns = np.nonzero(faces)
    assert columns[rows.argmin()] < columns.mean() + 5 and count < 12
    assert np.ptp(rows[columns < columns.min() + 5]) > 1.5 * np.ptp(
        rows[columns > columns.max() - 5]
    )


@pytest.mark.parametrize("size", [SMALL, (64, 200), (400, 300)])
def test_the_fullest_stack_fits_in_the_picture(size):
    for n in (3, 5):
        image = blocks.count_blocks(np.full((n, n), n), size).image
        assert (np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]) == 240).all()


def test_colour_counts_leave_out_hidden_cubes():
    hidden_was_asked = False
    for seed in range(40):
        # Of this block of eight, the far bottom cube is the one that does not show.
        problem = blocks.count_colour(np.full((2, 2), 2), SMALL, np.random.default_rng(seed))
        asked = problem.question.split()[2]
        front, left, top = map(listed, problem.views.splitlines())
        seven = [*front[1], *front[2], *left[1], top[2][1]]
        assert problem.answers == (str(seven.count(f"{asked} cube")),) != ("0",)
        faces, _ = ndimage.label((problem.image == blocks.COLOURS[asked]).all(axis=2))
        shown = [each for view in (front, left, top) for line in view.values() for each in line]
        assert (np.bincount(faces.ravel())[1:] > 20).sum() == shown.count(f"{asked} cube")
        hidden_was_asked |= problem.steps[-1].startswith(f"Front 2, left 1: 0 {asked}")
    assert hidden_was_asked
    behind = blocks.count_colour(np.array([[1, 0], [0, 3]]), SMALL, np.random.default_rng(0))
    assert listed(behind.views.splitlines()[0])[2] == ["hidden cube"]


@pytest.mark.parametrize(
    "task", ["block_count_attribute", "object_count", "object_count_attribute"]
)
def test_running_totals_end_at_the_answer(task):
    for index in range(40):
        sample = draw_sample(1, "train", task, index, 4, SMALL)
        steps, total = split_response(sample.trace).reasoning.splitlines(), 0
        for step in steps:
            total += int(found[1]) if (found := re.search(r": (\d+) ", step)) else 1
            assert step.endswith(f"total {total}.")
        assert sample.answers == (str(total),) and total > 0
        if task != "block_count_attribute":
            name = re.match(r"How many (.*)s are", sample.question)[1]
            names = sample.views.splitlines()[0].split(": ")[1].rstrip(".").split(", ")
            assert sum(each.endswith(name) for each in names) == total


@pytest.mark.parametrize("task", ["object_position", "object_position_attribute"])
def test_position_answers_agree_with_their_views_and_steps(task):
    words = {"in front of": "front", "behind": "back", "left of": "left", "right of": "right"}
    seen = set()
    for index in range(100):
        sample = draw_sample(2, "train", task, index, size=SMALL)
        pair = re.match(r".* is the (.*) relative to the (.*)\?", sample.question).groups()
        across, along = (
            each.split(": ")[1][:-1].split(", ") for each in sample.views.split("\n")[:2]
        )
        assert len(set(across)) == len(across)
        possible = {
            "left" if across.index(pair[0]) < across.index(pair[1]) else "right",
            "back" if along.index(pair[0]) < along.index(pair[1]) else "front",
        }
        assert all(set(each.split()) <= possible for each in sample.answers)
        said = re.findall("|".join(words), split_response(sample.trace).reasoning)
        assert " ".join(words[each] for each in said) == sample.answers[0]
        seen.add(sample.answers[0])
    assert len(seen) == 8


@pytest.mark.parametrize(
    ("right", "front", "labels"),
    [
        (0.05, 6, ("front",)),
        (0.5, 6, ("front", "front right")),
        (-6, -0.5, ("left", "back left")),
        (0.9, 5, ("front",)),
        (1.2, -12, ("back right", "back")),
        (6, 2, ("front right", "right")),
        (-4, 5, ("front left",)),
        (0, -5, ("back",)),
    ],
)
def test_accepted_directions_worked_by_hand(right, front, labels):
    assert objects.directions(right, front) == labels


def test_front_is_nearer_the_camera_in_the_picture():
    scene = [
        solids.Solid("cube", "bigger", "red", (3, -5), 0),
        solids.Solid("cube", "bigger", "blue", (-2, 4), 0),
    ]
    image = solids.picture(scene, SMALL).astype(int)
    red, blue = (np.argwhere(image[..., at] > 2 * image[..., 1]) for at in (0, 2))
    assert len(red) > len(blue) and (red.mean(axis=0) > blue.mean(axis=0)).all()
    problem = objects.place_solid(scene, image, np.random.default_rng(0))
    red_first = problem.question.index("red") < problem.question.index("blue")
    assert problem.answers == ("front right" if red_first else "back left",)
    behind = solids.Solid("sphere", "smaller", "green", (3, -5), 0)
    assert solids.picture([*scene, behind], SMALL) is None


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_front_here_is_back_in_the_camera_task_of_onecanvas(degrees):
    offset = 5 * np.array([math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])
    sectors = HARD if degrees % 90 else FOUR_WAY
    theirs = sectors.labels[sectors.of(_bearings(np.array([0.0, 1.0]), offset))]
    (ours,) = objects.directions(*right_and_front(offset))
    assert ours == other_sense(theirs).replace("-", " ")
    assert (ours == theirs) == (degrees in (90, 270))


def test_solids_keep_their_distance_and_differ():
    rng = np.random.default_rng(5)
    for coloured in [False, True] * 20:
        scene = solids.draw_scene(coloured, "train", rng)
        assert len({(each.shape, each.size, each.colour) for each in scene}) == len(scene) > 1
        for pair in itertools.combinations(scene, 2):
            widths = [(1 + (at.size == "bigger")) * (1 + (at.shape == "cuboid") / 2) for at in pair]
            assert math.dist(pair[0].centre, pair[1].centre) >= sum(widths) / 2 + 4


@pytest.mark.parametrize("task", TASKS)
def test_a_sample_depends_on_its_arguments_alone(task):
    first, other, again = (draw_sample(seed, "test", task, 7, 4) for seed in (1, 2, 1))
    assert first.image.shape == (300, 400, 3) and first.image.dtype == np.uint8
    assert (first.image == again.image).all() and first.trace == again.trace
    assert (first.image != other.image).any() and first.id != other.id
    parts = split_response(first.trace)
    assert (parts.views, parts.answer) == (first.views, first.answers[0])
    assert first.trace.startswith(first.views + "\n") and first.question.endswith(BOX_SUFFIX)


@pytest.mark.parametrize(
    ("text", "answers", "strict", "slack"),
    [
        (r"so \boxed{7}", ["7"], 1, 1),
        (r"\boxed{ 07.0 }", ["7"], 1, 1),
        (r"\boxed{5}", ["7"], 0, 0.6),
        (r"\boxed{13}", ["7"], 0, 0),
        ("7", ["7"], 0, 0),
        (r"\boxed{7", ["7"], 0, 0),
        (r"\boxed{}", ["7"], 0, 0),
        (r"\boxed{7} or \boxed{1}", ["7"], 0, 0),
        (r"\boxed{1}, no: \boxed{7} \boxed{8", ["7"], 1, 1),
        (r"\boxed{6 or 7}", ["7"], 0, 0),
        (r"\boxed{6-7}", ["7"], 0, 0),
        (r"\boxed{6.5}", ["7"], 0, 0),
        (r"\boxed{-7}", ["7"], 0, 0),
        (r"\boxed{{1}{2}}", ["12"], 0, 0),
        ("\\boxed{" + "9" * 5000 + "}", ["7"], 0, 0),
        ("in the front view it is front", ["front"], 0, 0),
        (r"\boxed{Front-Left}", ["front left", "front"], 1, 1),
        (r"\boxed{\text{front left}}", ["front left"], 1, 1),
        (r"\boxed{front}", ["front left"], 0, 0.5),
        (r"\boxed{back left}", ["front", "front left"], 0, 0.5),
        (r"\boxed{back right}", ["front left"], 0, 0),
        (r"\boxed{front back left right}", ["front"], 0, 0),
        (r"\boxed{left or right}", ["left"], 0, 0),
        (r"\boxed{not left}", ["left"], 0, 0),
        (r"\boxed{3}", ["left"], 0, 0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rewards_pay_for_one_boxed_answer(text, answers, strict, slack):
    assert (strict_reward(text, answers), slack_reward(text, answers)) == (strict, slack)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["\\boxed{", "{", "}", "4", "Front view", "\n", "\\text", " "])))
def test_whatever_comes_before_the_last_box_changes_nothing(pieces):
    text = "".join(pieces)
    assert last_box(text + "\\boxed{4}") == split_response(text + "\\boxed{4}").answer == "4"
    assert strict_reward(text, ["4"]) <= slack_reward(text, ["4"]) <= 1


def test_a_cut_off_response_has_views_and_no_answer():
    parts = split_response("Front view: a.\nLeft view: b.\nTop view: c.\nFront 1, left")
    assert (parts.views.count("\n"), parts.reasoning, parts.answer) == (2, "Front 1, left", "")


def test_a_written_set_has_the_authors_layout_whatever_the_workers(tmp_path):
    request = DatasetSpec(12, seed=4, max_grid=3, size=SMALL)
    generate_folder(request, tmp_path / "two", workers=2)
    write_folder(map(request.sample, range(12)), tmp_path / "one")
    one, two = (
        {each.relative_to(root): each.read_bytes() for each in root.rglob("*.*")}
        for root in (tmp_path / "one", tmp_path / "two")
    )
    assert one == two and len(one) == 12 + 6
    place = tmp_path / "two/full/geo_problem/conf_2/positioning"
    row = json.loads((place / "test.jsonl").read_text().splitlines()[1])
    sample = draw_sample(4, "test", "object_position_attribute", 1, 3, SMALL)
    assert (row["problem"], row["answer"]) == (f"<image>{sample.question}", list(sample.answers))
    assert (np.array(Image.open(place / row["images"][0])) == sample.image).all()
    entries = read_folder(tmp_path / "two")
    assert Counter(each.task for each in entries) == dict.fromkeys(TASKS, 2)
    assert entries[-1].load().trace == sample.trace
    with pytest.raises(DatasetError, match="already holds test"):
        generate_folder(request, tmp_path / "two")


def test_an_interrupted_set_leaves_nothing(tmp_path):
    def stop(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generate_folder(DatasetSpec(6, max_grid=2, size=SMALL), tmp_path, on_progress=stop)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def labelled(tmp_path):
    """Adds a row to a folder in the authors' layout, and reads the folder."""
    rows = defaultdict(list)

    def add(place="cube_counting/conf_1", **cells):
        folder = tmp_path / "ood" / place
        (folder / "images").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / "images/a.png"), np.array([[[0, 0, 200, 255], [0] * 4]], "u1"))
        row = {"id": 0, "problem": "<image>\nWhere?", "answer": 3, "images": ["images/a.png"]}
        rows[place].append(json.dumps(row | cells))
        (folder / "test.jsonl").write_text("\n".join(rows[place]))
        return read_folder(tmp_path)

    return add


def test_a_folder_labelled_elsewhere_is_read(labelled):
    labelled()
    count, position = labelled(
        "geo_problem/conf_1/positioning", answer=["front", "front left"], images=["/data/a.png"]
    )
    assert (count.task, count.answers, count.trace) == ("block_count", ("3",), "")
    assert position.answers == ("front", "front left") and position.id != count.id
    assert position.question == "Where?" + BOX_SUFFIX
    assert position.load().image.tolist() == [[[200, 0, 0], [255, 255, 255]]]
    position.path.write_bytes(b"not a picture")
    with pytest.raises(DatasetError, match="Cannot read the image"):
        position.load()


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"images": ["b.png"]}, "no image 'b.png'"), ({"answer": []}, "no 'answer'"), ({}, "twice")],
)
def test_a_bad_row_is_named(labelled, cells, message):
    labelled()
    with pytest.raises(DatasetError, match=f"line 2: .*{message}"):
        labelled(**cells)


@pytest.mark.parametrize(
    "fields",
    [{"count": 0}, {"split": "val"}, {"tasks": ["cubes"]}, {"max_grid": 6}, {"size": (9000, 300)}],
)
def test_a_bad_request_is_refused(fields):
    with pytest.raises(DatasetError, match=r"Give|Choose"):
        DatasetSpec(**{"count": 5} | fields)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="holds no test questions"):
        read_folder(tmp_path)
