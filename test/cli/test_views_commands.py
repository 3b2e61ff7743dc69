"""The `views` and `orthomind` commands."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from stacks import STEPS, boxes, look

from onecanvas_ros.datasets.orthomind import read_folder
from onecanvas_ros.memory import archive
from onecanvas_ros.memory.map_anchor import MapAnchor

FROM_THE_FRONT = "--pose", 0.3, 2.2, 1.1, -1.57


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("views") / "memory"
    archive.save(look(boxes(STEPS)), path, MapAnchor())
    return path


def test_views_finds_and_counts_a_stack_with_no_flag(run, saved):
    status, out, _ = run("views", saved)
    assert status == 0 and "7 boxes of 0.30 x 0.30 x 0.30 m." in out and "Front view, " in out


def test_views_of_a_room_without_a_stack_talk_of_boxes_only_when_asked(run, tmp_path):
    bare, estimated, frames = tmp_path / "bare", tmp_path / "estimated", look([], (10, 100))
    archive.save(frames, bare, MapAnchor())
    archive.save([replace(each, estimated=True) for each in frames], estimated, MapAnchor())

    for source in (bare, estimated):
        status, out, _ = run("views", source)
        assert status == 0 and "Top view: " in out
        assert not re.search("box|stack|count", out, re.IGNORECASE)
        assert ("estimated depth" in out) == (source is estimated)
    for asked in (("--box", 0.3), ("--region", 0, 0, 0.5, 1, 1, 1)):
        assert "No count." in run("views", bare, *asked)[1]


def test_views_gives_json_and_a_picture(run, saved, tmp_path):
    picture = tmp_path / "new" / "views.png"
    status, out, _ = run("views", saved, *FROM_THE_FRONT, "--box", 0.3, "--json", "--out", picture)
    result = json.loads(out)
    assert (status, result["count"], result["count_range"]) == (0, 7, [7, 7])
    assert result["heights"] == [[[1, 3], [0, 1], [2, 0]]] * 2
    assert result["left"]["text"].endswith("1: cube, cube, cube; 2: cube; 3: cube, cube.")
    rows = np.array([list(each) for each in result["front"]["rows"]])
    tall_m = [np.isin(rows[:, at], ["#", "+"]).sum() * result["cell_size"] for at in (14, -14)]
    assert tall_m == pytest.approx([0.62, 0.92], abs=0.04)
    assert set("".join(result["top"]["rows"])) <= set(".#+?")
    assert Image.open(picture).width == 1400


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--out", "views.ply"], 2, "must end in"),
        (["--box", "large"], 2, "0.6x0.4x0.3"),
        (["--box", "30"], 1, "0.1 to 2 metres"),
        (["--heading", 1], 2, "goes with --region"),
        (["--region", 0, 0, 0, 1, 0, 1], 1, "region's size"),
        (["--region", 50, 0, 0, 1, 1, 1], 1, "looks at the region"),
    ],
)
def test_views_refuses_bad_input(run, saved, arguments, status, message):
    ended, out, errors = run("views", saved, *arguments)
    assert (ended, out) == (status, "") and message in errors


def test_views_of_a_real_lounge_hold_no_stack_and_fit_the_room(run, data):
    _, out, _ = run("views", data / "hololens_lounge" / "lounge_bag", "--json")
    result = json.loads(out)
    assert result["count_range"] is None and result["note"]
    facts = json.loads((data / "hololens_lounge" / "facts.json").read_text())
    x, y, _ = facts["walls"][0]["normal_towards_camera"]
    assert abs(np.sin(2 * (result["region"]["heading"] - np.arctan2(y, x)))) < 0.07
    assert 0.2 < np.mean([each == "?" for each in "".join(result["top"]["rows"])]) < 0.7


def test_orthomind_writes_a_set(run, tmp_path):
    arguments = "orthomind", "--out", tmp_path, "--count", 3, "--task", "block_count"
    status, out, _ = run(*arguments, "--split", "train", "--size", "160x120", "--json")
    assert (status, json.loads(out)["count"]) == (0, 3)
    samples = [each.load() for each in read_folder(tmp_path, "train")]
    assert [(each.task, each.image.shape) for each in samples] == [
        ("block_count", (120, 160, 3))
    ] * 3
    assert run(*arguments, "--size", "big")[0] == 2
    assert "Choose among block_count" in run(*arguments, "--task", "cubes")[2]
