"""Commands without the optional `train` and `benchmarks` extras."""

import json
import subprocess
import sys

import pytest
import scenes
from support import TINY

from onecanvas_ros.core.extras import EXTRAS

HIDDEN = [name for names in EXTRAS.values() for name in names]


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train curriculum --sim 1 --out run", "train"),
        ("train adapt --sim 1 --out run", "train"),
        ("train oms --out run", "train"),
        ("train demo --out run", "train"),
        ("bench training", "train"),
        ("eval spbench --data . --out run", "benchmarks"),
        ("score spbench . predictions.jsonl", "benchmarks"),
    ],
)
def test_a_missing_extra_stops_a_command_before_any_work(
    run, tmp_path, monkeypatch, command, extra
):
    for name in HIDDEN:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.chdir(tmp_path)
    for split in ("SI", "MV"):
        (tmp_path / f"SPBench-{split}.parquet").touch()

    status, out, errors = run(*command.split())

    assert (status, out) == (1, "")
    assert errors.endswith(f"pip install '.[{extra}]'\n")
    assert not (tmp_path / "run").exists()


def test_a_folder_named_datasets_does_not_count_as_the_package(run, tmp_path, monkeypatch):
    (tmp_path / "datasets").mkdir()
    monkeypatch.delitem(sys.modules, "datasets", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setitem(EXTRAS, "train", ("datasets",))

    assert "(missing: datasets)" in run("train", "demo", "--out", tmp_path / "run")[2]


def test_a_bag_is_checked_asked_and_scored_without_the_extras(tmp_path):
    scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()))
    (tmp_path / "questions.jsonl").write_text('{"question": "Where?", "answer": "left"}')
    model = ["--model", str(TINY), "--max-new-tokens", "2"]
    commands = [
        ["doctor", "bag"],
        ["ask", "bag", "Where?", *model],
        ["eval", "bag", "questions.jsonl", "--out", "run", *model],
    ]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({HIDDEN}))\n"
        "from onecanvas_ros.cli import app\n"
        f"for each in {commands}: assert not app(each, standalone_mode=False)"
    )

    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    assert json.loads((tmp_path / "run" / "results.jsonl").read_text())["error"] == ""
