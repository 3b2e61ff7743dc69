import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scans import write_lines, write_sqa3d
from scipy.stats import binomtest

from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation.metrics import score_answer, spbench_score, vsi_score
from onecanvas_ros.evaluation.protocols import BENCHMARKS, OWN
from onecanvas_ros.evaluation.summary import groups, summarise

METRES, CENTIMETRES = "How far, in meters?", "How high, in centimeters?"


def asked(*truths, kind="other"):
    return [
        Question(id=str(number), text="?", answers=(str(each),), type=kind)
        for number, each in enumerate(truths)
    ]


@pytest.mark.parametrize(
    ("prediction", "truth", "question", "score"),
    [
        ("The  Sofa.", "sofa", "", 1),
        ("a sofa bed", "sofa", "", 0),
        ("the robot's dock", "“Robot\u2019s dock”", "", 1),
        ("No.", "no", "", 1),
        ("a.", "A", "", 1),
        ("", "A", "", 0),
        ("the", "A", "", 0),
        ("76 cm", "0.76 m", "", 1),
        ("0.76 m", "76", CENTIMETRES, 1),
        ("76", "0.76 m", CENTIMETRES, 1),
        ("0.76", "76", CENTIMETRES, 0),
        ("76 m", "76 cm", "", 0),
        ("76", "76 cm", "How high?", 1),
        ("250 cm", "2.5", "How far?", 1),
        ("12 m", "12 m²", "", 0),
        ("There are two.", "2", "", 1),
        ("3", "three chairs", "", 1),
        ("15", "1.5", METRES, 0),
        ("10.5", "10", METRES, 1),
        ("11", "10", METRES, 0.9),
        ("12", "10", METRES, 0.6),
        ("1200 cm", "10", METRES, 0.6),
        ("15", "10", METRES, 0.1),
        ("2 or 10", "10", METRES, 0),
        ("-2.14", "-2", "", 0.9),
        ("zero", "0", "", 1),
        ("1", "0", "", 0),
        ("8 o'clock", "7 o'clock", "", 0),
        ("room 102", "Room 101", "", 0),
        ("9" * 400, "2", "", 0),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_users_question_scores_as_worked_out_by_hand(prediction, truth, question, score):
    assert score_answer(prediction, truth, question) == score


@pytest.mark.parametrize(
    ("prediction", "truth", "vsi", "spbench"),
    [
        ("12", "10", 0.6, 0.6),
        ("11. Or so", "10", 0.9, 0.9),
        ("about 10", "10", 0, 1),
        ("ten", "10", 0, 1),
        ("10 in a row", "10", 1, 0),  # to SPBench, "a" is 1
        ("nan", "10", 0, 0),
        ("B. left", "B", 1, 1),
        ("b.", "B", 1, 0),
        ("Answer:B", "B", 0, 1),
        ("(B)", "B", 0, 0),
    ],
)
def test_each_benchmark_reads_an_answer_in_its_own_way(prediction, truth, vsi, spbench):
    (question,) = asked(truth, kind="object_counting" if truth == "10" else "route_planning")

    assert (vsi_score(prediction, question), spbench_score(prediction, question)) == (vsi, spbench)


def scored(run, tmp_path, name, rows):
    """Each row is a type, a truth, a prediction and a number of images."""
    common = {"dataset": "scannet", "scene_name": "scene0001_00", "question": "?"}
    questions = [
        {"id": at, **common, "question_type": kind, "ground_truth": truth, "images": ["0.jpg"] * n}
        for at, (kind, truth, _, n) in enumerate(rows)
    ]
    predictions = [{"id": at, "prediction": row[2]} for at, row in enumerate(rows)]
    files = (
        write_lines(tmp_path / "q.jsonl", questions),
        write_lines(tmp_path / "p.jsonl", predictions),
    )
    return json.loads(run("score", name, *files, "--json")[1])


def test_vsi_averages_the_levels_of_direction_and_then_the_tasks(run, tmp_path):
    easy, hard = "object_rel_direction_easy", "object_rel_direction_hard"
    rows = [(easy, "A", "A", 0)] * 3 + [(hard, "A", None, 0), ("object_counting", "10", 11, 0)]

    result = scored(run, tmp_path, "vsi", rows)

    assert result["by_type"] == {"object_counting": 90, "object_rel_direction": 50}
    assert (result["count"], result["score"]) == (5, 70)
    assert "published figures do not apply" in result["notes"][0]


def test_spbench_is_averaged_both_as_published_and_officially(run, tmp_path):
    single = [("object_rel_distance", "A", "A", 1)] * 3 + [("object_counting", "4", "9", 1)]

    result = scored(run, tmp_path, "spbench", [*single, ("object_counting", "2", "two", 8)])

    assert result["score"] == (75 + 0) / 2
    assert result["other_scores"] == {"SI": 75, "MV": 0, "official": (50 + 100) / 2}


def test_score_covers_what_was_answered_and_needs_no_torch(tmp_path):
    rows = [
        ("s", "What is it?", "sofa"),
        ("s", "How many?", "two"),
        ("s", "Am I?", "red"),
        ("s", "Is?", "no"),
    ]
    write_sqa3d(tmp_path, [(*row, (0, 0, 0), 0) for row in rows])
    answers = enumerate(["The sofa!", "2", "dark red"], 220602000001)
    file = write_lines(
        tmp_path / "p.jsonl", ({"question_id": at, "prediction": each} for at, each in answers)
    )
    command = [sys.executable, "-X", "importtime", "-m", "onecanvas_ros", "score", "sqa3d"]

    done = subprocess.run([*command, tmp_path, file, "--json"], capture_output=True, text=True)

    result = json.loads(done.stdout)
    assert (result["count"], result["partial"]) == (3, True)
    assert result["by_type"] == {"What": 100, "How": 0, "Others": 0}
    assert result["other_scores"]["EM@R1"] == pytest.approx(200 / 3)
    assert "Partial: 3 of 4" in done.stderr
    assert "numpy" in done.stderr and "torch" not in done.stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 7, "prediction": "a"}], "line 1: no question"),
        ([{"id": 220602000001, "prediction": "a"}] * 2, "line 2: "),
        ([{"id": 220602000001, "output": "a"}], "holds no 'prediction'"),
        ([{"prediction": "a"}], "there is no 'id'"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(run, tmp_path, rows, message):
    write_sqa3d(tmp_path, [("s", "What?", "sofa", (0, 0, 0), 0)])

    status, out, errors = run("score", "sqa3d", tmp_path, write_lines(tmp_path / "p.jsonl", rows))

    assert (status, out, message in errors) == (1, "", True)


def test_the_predictions_of_gpt5_get_their_published_score(run, data):
    folder = data / "benchmarks" / "sqa3d"

    result = json.loads(
        run("score", "sqa3d", folder, folder / "gpt5_predictions.jsonl", "--json")[1]
    )

    assert (result["count"], result["total"], result["partial"]) == (3470, 3519, True)
    assert result["score"] == pytest.approx(100 * 1653 / 3470, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "count", "types"), [("sqa3d", 3519, 6), ("vsi", 5130, 8), ("spbench", 1328, 5)]
)
def test_every_real_question_loads_and_its_own_answer_scores_100(
    run, data, tmp_path, name, count, types
):
    rows = [{"id": each.id, "prediction": each.answers[0]} for each in BENCHMARKS[name].read(data)]

    result = json.loads(
        run("score", name, data, write_lines(tmp_path / "p.jsonl", rows), "--json")[1]
    )

    assert (result["count"], result["score"], result["partial"], result["notes"]) == (
        count,
        100,
        False,
        [],
    )
    assert list(result["by_type"].values()) == [100] * types
    assert set(result["other_scores"].values()) == {100}


@pytest.mark.parametrize(("right", "count"), [(0, 1), (3, 10), (10, 10), (412, 1000)])
def test_the_interval_is_scipys_wilson_interval(right, count):
    predictions = ["yes"] * right + [None] * (count - right)

    estimate = summarise(OWN, asked(*["yes"] * count), predictions, count).overall.estimate

    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert estimate == pytest.approx((100 * right / count, 100 * expected.low, 100 * expected.high))


def test_the_interval_of_a_change_covers_the_true_change_as_often_as_it_claims():
    group, rng = groups(OWN, asked(*range(60)))[0], np.random.default_rng(0)
    samples = rng.choice([-1.0, 0, 1], (1000, 60), p=[0.1, 0.65, 0.25])

    covered = [each.low <= 15 <= each.high for each in map(group.change, samples)]

    assert 0.93 < np.mean(covered) < 0.97


def test_the_baseline_is_the_best_constant_answer_of_each_type():
    questions = asked("left", "Left.", "right", "the left", kind="side")
    questions += asked("92 cm", "1 m", "0.95 m", "30 m", kind="far")

    result = summarise(OWN, questions, [None] * 8, 8).as_json()

    assert result["baseline_by_type"] == {"side": 75, "far": 75}
    assert result["guess_by_type"]["side"] == "left"
    assert (result["baseline"], result["score"]) == (75, 0)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=12))
def test_no_number_on_a_fine_grid_beats_the_baseline(truths):
    grid, true = np.arange(0.00137, 60, 0.01)[:, None, None], np.array(truths)[:, None]
    met = np.abs(grid - true) <= true * np.arange(1, 11) / 20

    baseline = summarise(OWN, asked(*truths), [None] * len(truths), 0).overall.baseline

    assert baseline >= 100 * max(met.mean(axis=(1, 2)).max(), truths.count(0) / len(truths)) - 1e-6
