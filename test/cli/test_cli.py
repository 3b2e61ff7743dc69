import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import scenes
from support import ROOT, TINY

from onecanvas_ros import Origin
from onecanvas_ros.sim import synthetic_messages

MODEL = "--model", TINY, "--set", "model.dtype=float32"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return scenes.write(
        tmp_path_factory.mktemp("cli") / "bag", scenes.packets(scenes.room_frames())
    )


def test_ask_gives_the_answer_of_the_python_api(run, bag, engine):
    for frame in scenes.room_frames()[:5]:
        engine.observe(frame)
    expected = engine.ask("Where?", Origin.at((-1, 0.5, 1.2), -2.0), max_new_tokens=9)
    options = "--at", 5.5, "--pose", -1, 0.5, 1.2, -2, "--max-new-tokens", 9, "--json"

    status, out, _ = run("ask", bag, "Where?", "And <|im_end|>?", *options, *MODEL)

    first, second = json.loads(out)
    assert status == 0
    assert first["answer"] == expected.text
    assert first["origin"] == {"position": [-1, 0.5, 1.2], "heading": -2}
    assert (first["frames"], first["tokens"], first["depth_source"]) == (5, 400, "sensor")
    assert first["timings"]["prefill_s"] > 0
    assert (second["question"], second["cache_hit"]) == ("And <|im_end|>?", True)


def test_canvas_formats_hold_the_same_tokens(run, bag, tmp_path):
    for suffix in ("npz", "ply", "png"):
        status, out, _ = run("canvas", bag, "--out", tmp_path / f"new/canvas.{suffix}", "--json")
        assert (status, json.loads(out)["frames"], json.loads(out)["tokens"]) == (0, 24, 1920)

    arrays = np.load(tmp_path / "new/canvas.npz")
    np.testing.assert_allclose(
        arrays["points"], scenes.direct_canvas(scenes.room_frames()).points_m, atol=1e-4
    )
    assert arrays["position_ids"].shape == (3, 1920)
    assert arrays["stamps"][[0, -1]].tolist() == [1_700_000_001, 1_700_000_024]
    vertices = np.loadtxt(tmp_path / "new/canvas.ply", skiprows=10)
    np.testing.assert_allclose(vertices[:, :3], arrays["points"], atol=1e-4)


def test_the_panorama_shows_the_red_box_where_it_stands(run, bag, tmp_path):
    # The box is along +x, so it is to the right of an origin that faces +y.
    run("canvas", bag, "--out", tmp_path / "c.png", "--pose", 0, 0, 1.2, np.pi / 2)

    blue, green, red = cv2.split(cv2.imread(str(tmp_path / "c.png"))[:720].astype(np.int16))
    rows, columns = np.nonzero((red > green + 70) & (red > blue + 70))
    assert np.median(columns) / 1440 == pytest.approx(0.75, abs=0.04)
    assert np.median(rows) > 360


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["ask", "nowhere", "Where?"], 1, "nowhere does not exist"),
        (["ask", "BAG", " "], 1, "question is empty"),
        (["ask", "BAG", "Where?", "--model", "/nowhere"], 1, "not a folder"),
        (["ask", "BAG", "Where?", "--at", 99, *MODEL], 1, "from 0 to 24.0 s"),
        (["ask", "BAG", "Where?", "--at", 0.5, *MODEL], 1, "No frame is remembered"),
        (["ask", "BAG", "Where?", "--set", "memory.frames=3"], 1, "memory.max_frames"),
        (["ask", "BAG", "Where?", "--config", "nowhere.yaml"], 1, "Cannot read nowhere.yaml"),
        (["ask", "BAG"], 2, "QUESTION"),
        (["ask", "BAG", "?", "--origin", "camera", "--pose", 0, 0, 0, 0], 2, "not both"),
        (["canvas", "BAG", "--out", "canvas.jpg"], 2, ".png, .ply, .npz"),
        (["canvas", "BAG", "--out", "/dev/null/canvas.png"], 1, "Cannot write"),
        (["bench", "ingest", "--shape", "2b"], 2, "--shape replaces --model"),
    ],
)
def test_failures_have_a_status_and_a_message_and_no_output(run, bag, arguments, status, message):
    result = run(*(bag if each == "BAG" else each for each in arguments), "--json")

    assert result[:2] == (status, "")
    assert message in result[2]


@pytest.mark.parametrize("command", [["doctor"], ["canvas", "--out", "c.npz"]])
def test_commands_without_a_model_import_neither_pytorch_nor_ros(bag, tmp_path, command):
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None, rclpy=None)\n"
        "from onecanvas_ros.cli import main; main()"
    )

    subprocess.run([sys.executable, "-c", script, *command, bag], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (lambda shot: setattr(shot, "tf", None), "No odom, map or world frame"),
        (lambda shot: 4 < shot.index < 16 and setattr(shot, "tf", None), "dropped as no_transform"),
        (lambda shot: shot.set_depth(shot.frame.depth_m * 4, "32FC1"), "4 times the scale"),
        (lambda shot: shot.set_frame("camera_link"), "body frame"),
    ],
)
def test_the_doctor_gives_one_problem_for_one_fault(run, tmp_path, condition, cause):
    faulty = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames(), condition))

    status, out, _ = run("doctor", faulty, "--json")

    (problem,) = json.loads(out)["problems"]
    assert status == 1
    assert cause in problem["cause"]
    assert problem["remedy"] in run("doctor", faulty)[1]


def test_the_doctor_checks_a_local_model(run, bag, checkpoint_copy):
    assert run("doctor", bag, "--model", checkpoint_copy)[0] == 0
    (checkpoint_copy / "depth_embedding.pt").unlink()

    status, out, _ = run("doctor", bag, "--model", checkpoint_copy)

    assert status == 1
    assert "depth_embedding.pt" in out
    assert re.search(rf"24 .* {synthetic_messages.RGB}\n", out)


def test_the_benchmark_compares_with_the_stock_pipeline(run):
    options = "--repeats", 1, "--set", "memory.max_frames=2", "--set", "model.dtype=float32"

    status, out, _ = run("bench", "--shape", "small", "--json", *options)

    results = json.loads(out)
    seconds = results["seconds"]
    assert (status, results["tokens"]) == (0, 160)
    assert results["ratios"]["follow_up"] == seconds["stock"] / seconds["follow_up"]


def test_the_two_manifests_give_one_version():
    (version,) = re.findall(r"<version>(.*)</version>", (ROOT / "package.xml").read_text())

    assert f'version="{version}"' in (ROOT / "setup.py").read_text()
