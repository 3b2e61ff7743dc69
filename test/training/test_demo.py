"""The shipped demo checkpoint, and the recipe that trains it."""

import json

import pytest

from onecanvas_ros import Config
from onecanvas_ros.core.config import RELEASED_MODEL
from onecanvas_ros.model.hub import locate
from onecanvas_ros.sim.drive import Scenario
from onecanvas_ros.sim.writer import write_drive


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    write_drive(Scenario(4242, camera_hz=2), folder, lambda share: None)
    return folder


def test_it_answers_an_unseen_drive_and_needs_the_right_origin(run, drive, tmp_path):
    rows = [json.loads(line) for line in (drive / "questions.jsonl").read_text().splitlines()]
    wrong = [{**row, "origin": "centroid"} for row in rows if row["type"] == "distance"]
    (tmp_path / "wrong.jsonl").write_text("\n".join(map(json.dumps, wrong)))

    right, lost = (
        json.loads(
            run(
                "eval",
                drive / "bag",
                file,
                "--model",
                "demo",
                "--out",
                tmp_path / file.stem,
                "--json",
            )[1]
        )
        for file in (drive / "questions.jsonl", tmp_path / "wrong.jsonl")
    )

    assert (
        right["score"] >= 85
        and right["by_type"]["direction"] > 2 * right["baseline_by_type"]["direction"]
    )
    assert lost["score"] < right["by_type"]["distance"] - 20


@pytest.mark.slow
def test_it_says_not_seen_of_absent_things_and_seldom_of_others(run):
    status, out, _ = run("bench", "presence", "--model", "demo", "--repeats", 2, "--json")

    absent, present = (json.loads(out)[each] for each in ("absent", "present"))
    assert status == 0 and min(absent["questions"], present["questions"]) > 40
    assert absent["not_seen_or_0"] > 0.85 and present["not_seen_or_0"] < 0.1


def test_it_refuses_what_it_was_not_taught_and_forgives_case(run, drive):
    def ask(*questions):
        return run("ask", drive / "bag", *questions, "--at", 10, "--model", "demo", "--json")

    status, _, err = ask("Where is the red giraffe from me: front, behind, left or right?")
    assert status == 1 and "lacks 'giraffe'" in err and "What is on my left?" in err
    status, _, err = ask("How far is the red chair from the blue table?")
    assert status == 1 and "phrasing" in err
    first, second = json.loads(ask("What is on my left?", " what is on my LEFT")[1])
    assert first["answer"] == second["answer"] != ""


def test_it_is_small_has_a_card_and_is_nobodys_default():
    folder = locate("demo").folder

    assert sum(each.stat().st_size for each in folder.iterdir()) < 10e6
    assert "simulator" in (folder / "README.md").read_text()
    assert Config().model.name == RELEASED_MODEL and not Config().views.model


@pytest.mark.slow
def test_the_recipe_runs_from_nothing_to_a_checkpoint_that_loads(run, drive, tmp_path):
    status, out, err = run("train", "demo", "--out", tmp_path, "--share", 0.0004, "--json")

    assert status == 0, err
    trained = json.loads(out)
    assert [each["stage"] for each in trained["stages"]] == [
        "vision",
        "text",
        "curriculum",
        "adapt",
    ]
    asked = "ask", drive / "bag", "What is on my left?", "--at", 5, "--max-new-tokens", 2
    assert run(*asked, "--model", trained["model"])[0] == 0


@pytest.mark.slow
def test_the_benchmark_of_options_scores_each_beside_the_plain_model(run):
    arguments = "bench", "options", "--model", "demo", "--repeats", 1, "--json"
    status, out, _ = run(*arguments, "--set", "memory.max_frames=4")

    cases = json.loads(out)
    eighth = list(cases)[-1]
    assert (status, cases["as_it_is"]["changed_answers"]) == (0, 0)
    assert cases["int8"]["changed_answers"] < cases[eighth]["changed_answers"]
