"""Measured answers in a world whose distances are worked out by hand."""

import json
import math

import numpy as np
import pytest
import scenes
from support import tiny_config

pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import FLOOR, Scene, block

from onecanvas_ros import BaseHeight, Config, Engine, OneCanvasError, Origin, Query
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference import batch
from onecanvas_ros.objects import detectors
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA
from onecanvas_ros.sim.world import Box

GREY = 200, 200, 200
# The robot's room is 7 m square. A door at y = 0 leads east to a second one, with a bed.
WALLS = (
    *(Box((-3.6, y, 0), (8, y + 0.1, 2.5), GREY) for y in (-3.6, 3.5)),
    *(Box((x, -3.6, 0), (x + 0.1, 3.6, 2.5), GREY) for x in (-3.6, 8)),
    *(Box((3.5, y, 0), (3.6, y + 3.1, 2.5), GREY) for y in (-3.6, 0.5)),
    Box((4, -4, -0.1), (8, 4, 0), GREY),
)
THINGS = (
    block("couch", (-1.0, 2.4, 0), (1.0, 3.2, 0.8)),  # to the left
    block("bag", (0.2, 2.5, 0.8), (0.6, 2.8, 1.2)),  # on the couch
    block("crate", (2.4, -1.9, 0), (2.9, -1.4, 0.6)),  # ahead, and a little right
    block("crate", (-0.3, -3.3, 0), (0.3, -2.8, 0.9)),  # to the right
    block("lamp", (-3.1, -0.2, 0), (-2.8, 0.1, 1.3)),  # behind
    block("bed", (6.0, -0.7, 0), (7.8, 0.7, 0.55)),
)
ROBOT = Origin.at((0, 0, 1.1), 0)
TURNS = [(x, y, k * math.pi / 5) for x, y in ((0, 0), (0.8, -0.6), (4.4, 0)) for k in range(10)]


def world(poses=TURNS):
    scene = Scene(*THINGS, building=(FLOOR, *WALLS))
    scene.vocabulary = "couch", "bag", "crate", "lamp", "bed", "piano"
    return scene.look(poses, base=BaseHeight(BASE_FROM_CAMERA[2]))


def engine_of(scene, parser_model, model=None):
    settings = {"query.parser": parser_model, "query.max_new_tokens": 2}
    config = (
        tiny_config(settings) if model else Config.from_settings({**settings, "model.name": "none"})
    )
    scene.memory.config = config
    return Engine(config, model, scene.memory, scene)


@pytest.fixture(scope="module")
def robot(parser_model):
    return engine_of(world(), parser_model)


@pytest.mark.parametrize(
    ("question", "length_m", "unit_m"),
    [
        ("How far is the couch, in meters?", 2.4, 1),
        ("how many feet away is the lamp", 2.8, 0.3048),
        ("What's the distance between the lamp and the couch in cm?", math.hypot(1.8, 2.3), 0.01),
        ("How far is the crate on my right, in metres?", 2.8, 1),
        ("How far is the crate nearest to the lamp from me, in meters?", 2.8, 1),
        ("How long is the couch in centimeters?", 2.0, 0.01),
        ("How tall is the bag, in inches?", 0.4, 0.0254),
        ("How high is the top of the bag above the floor, in mm?", 1.2, 0.001),
    ],
)
def test_a_length_is_given_in_the_unit_asked_for(robot, question, length_m, unit_m):
    answer = robot.ask(question, ROBOT)

    assert float(answer.text) * unit_m == pytest.approx(length_m, abs=0.1)
    assert (answer.value, answer.unit) == (pytest.approx(length_m, abs=0.1), "m")
    assert answer.method == "measured" and answer.evidence and answer.seen_share > 0.9


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Where is the couch?", "left"),
        ("Is the lamp ahead of me or behind me?", "behind"),
        ("Is the lamp to my left, right or back?\nA. left\nB. back\nC. right", "B"),
        (
            "If I am standing by the lamp and facing the couch, is the bed to my left or right?",
            "right",
        ),
        (
            "From the camera's perspective, is the bag to the left or the right of the couch?",
            "right",
        ),
        ("Which is closer, the bed or the lamp?", "lamp"),
        ("Which is farther from the bed, the lamp or the couch?", "lamp"),
        ("How many crates are there?", "2"),
        ("How many crates are on my right?", "1"),
        ("How many crates are within 2 m of me?", "0"),
        ("How many pianos are there?", "0"),
        ("Have you seen a bed?", "yes"),
        ("Is there a bed in this room?", "no"),
        ("Is there a lamp in this room?", "yes"),
        ("Is the couch on my right?", "no"),
        ("Is there a bag on the couch?", "yes"),
        ("Is there a crate on the couch?", "no"),
        ("What is behind me?", "lamp"),
        ("What is on the couch?", "bag"),
        ("How far is the piano?", "not seen"),
        ("How far is the couch on my right?", "not seen"),
        ("Which is closer, the piano or the couch?", "not seen"),
    ],
)
def test_qualifiers_and_options_are_honoured(robot, question, text):
    assert robot.ask(question, ROBOT).text == text


def test_the_other_room_has_the_bed(robot):
    there = Origin.at((5, 1, 1.1), 0)

    assert robot.ask("Is there a bed in this room?", there).text == "yes"
    assert robot.ask("How many crates are in this room?", there).text == "0"


def test_when_and_where_a_thing_was_last_seen(robot):
    when = robot.ask(Query("When did you last see the lamp?", ROBOT, stamp_ns=12 * 10**9))
    where = robot.ask("Where did you last see the lamp?", ROBOT)

    assert when.text == "12 s ago" and where.text.startswith("behind, 2.8 m away, at (-2.")


def test_a_mark_is_measured_to(robot):
    answer = robot.ask(Query(f"How far is {MARK} from the couch?", ROBOT, [(0, 0.4, 0)]))

    assert answer.value == pytest.approx(2.0, abs=0.05) and answer.text.endswith(" m")
    assert [each.label for each in answer.evidence] == ["couch"]


@pytest.mark.parametrize(
    "question",
    ["What color is the couch?", "How many crates are in the kitchen?", "How wide is the couch?"],
)
def test_what_cannot_be_measured_has_its_own_error(robot, question):
    with pytest.raises(OneCanvasError) as refusal:
        robot.ask(question, ROBOT)

    assert refusal.value.code == Code.NOT_MEASURABLE


def test_an_ambiguous_thing_lowers_the_confidence(robot):
    one, either = (robot.ask(f"How far is the {each}?", ROBOT) for each in ("couch", "crate"))

    assert one.confidence > 0.7 > either.confidence


def test_absent_differs_from_never_looked_there(robot, parser_model):
    glance = engine_of(world([(0, 0, 0)]), parser_model)

    unseen, ahead = (
        glance.ask(f"Is there a piano {s}?", ROBOT) for s in ("behind me", "in front of me")
    )
    absent = robot.ask("Is there a piano behind me?", ROBOT)

    assert unseen.text == ahead.text == absent.text == "no"
    assert unseen.seen_share < 0.05 < 0.6 < ahead.seen_share and absent.seen_share > 0.95
    assert unseen.confidence < 0.55 and absent.confidence > 0.9


def test_auto_asks_the_model_only_where_measuring_is_weak(parser_model, tiny_model):
    engine = engine_of(world(TURNS[:10]), parser_model, tiny_model)
    questions = "How far is the couch?", "How far is the crate?", "What color is the couch?"

    answers = engine.ask_many(questions, ROBOT, method="auto")

    assert [each.method for each in answers] == ["measured", "canvas", "canvas"]
    assert engine.ask(questions[0], ROBOT).method == "canvas"


def test_a_firm_no_from_the_model_overrules_its_answer(parser_model, tiny_model, monkeypatch):
    engine, asked, streamed = engine_of(world(TURNS[:2]), parser_model, tiny_model), [], []
    monkeypatch.setattr(batch, "_chance_of_no", lambda check: asked.append(check) or 0.97)

    answer = engine.ask("How far is the piano?", ROBOT, on_text=streamed.append)

    assert (answer.text, answer.confidence, streamed) == ("not seen", 0.97, [])
    assert math.isnan(answer.value) and not answer.truncated
    assert engine.ask("How many pianos are there?", ROBOT).value == 0
    assert engine.ask("Is there a piano?", ROBOT).text != "no"
    assert engine.ask("What is the piano made of?", ROBOT).text == "not seen"
    assert engine.ask("What is the time?", ROBOT).text != "not seen"
    assert len(asked) == 1  # the canvas remembers it


def test_marks_at_the_seam_are_faced_unless_the_heading_matters(parser_model, tiny_model):
    engine = engine_of(world(TURNS[:10]), parser_model, tiny_model)

    def heading(question, mark):
        return engine.ask(Query(question.replace("@", MARK), ROBOT, [mark])).origin.yaw_rad

    behind, left = (-2.8, -0.1, 0.7), (0, 2.4, 0.5)
    assert heading("How far is @ from me?", behind) == pytest.approx(math.atan2(-0.1, -2.8))
    assert heading("Is @ on my left or on my right?", behind) == 0
    assert heading("How far is @ from me?", left) == 0


@pytest.fixture
def recorded(tmp_path, monkeypatch, parser_model):
    """A saved memory, and the options that measure it with the true boxes."""
    scene = world(TURNS[:10])
    engine_of(scene, parser_model).save(tmp_path / "memory")
    monkeypatch.setattr(detectors, "open_detector", lambda config: scene)
    return tmp_path / "memory", "--set", f"query.parser={parser_model}"


def test_ask_measures_without_a_model_and_a_refusal_leaves_the_others(run, recorded, tmp_path):
    source, *options = recorded
    questions = "How far is the couch, in meters?", "What color is it?", " ", "Where is the lamp?"
    options += ["--pose", 0, 0, 1.1, 0, "--model", "none"]

    status, out, errors = run(
        "ask", source, *questions, *options, "--json", "--out", tmp_path / "e.png"
    )

    far, colour, empty, where = json.loads(out)
    assert status == 1 and "Question 2 of 4" in errors and "What can be measured" in errors
    assert (colour["error"]["code"], empty["error"]["code"]) == ("NOT_MEASURABLE", "INVALID_QUERY")
    assert (float(far["answer"]), where["answer"]) == (pytest.approx(2.4, abs=0.05), "behind")
    assert far["method"] == "measured" and far["confidence"] > 0.7
    (couch,) = json.loads(run("locate", source, "couch", "--json")[1])
    assert far["evidence"][0].keys() == couch.keys() and far["evidence"][0]["crop"] == couch["crop"]
    assert (tmp_path / "e.png").stat().st_size > 5000
    assert run("ask", source, questions[0], *options, "--method", "canvas")[0] == 2


def test_eval_reports_evidence_and_score_against_confidence(run, recorded, tmp_path):
    source, *options = recorded
    rows = [
        {"question": "Which is closer, the couch or the lamp?", "answer": "couch", "type": "near"},
        {"question": "Which is closer, the crate or the bag?", "answer": "bag", "type": "near"},
        {"question": "Which is closer, the bed or the lamp?", "answer": "lamp", "type": "near"},
        {"question": "What color is the couch?", "answer": "red", "type": "colour"},
    ]
    lines = (json.dumps({**each, "pose": [0, 0, 1.1, 0]}) for each in rows)
    (tmp_path / "q.jsonl").write_text("\n".join(lines))

    # The default model, which is out of reach, is not needed.
    _, out, errors = run(
        "eval",
        source,
        tmp_path / "q.jsonl",
        "--out",
        tmp_path / "run",
        "--method",
        "measured",
        "--json",
        *options,
    )

    summary = json.loads(out)
    assert summary["by_type"] == {"near": 100, "colour": 0}, errors
    assert summary["baseline_by_type"]["near"] == 50
    assert sum(each["questions"] for each in summary["by_confidence"]) == 3
    first = json.loads((tmp_path / "run" / "results.jsonl").read_text().splitlines()[0])
    assert [each["label"] for each in first["evidence"]] == ["couch", "lamp"]
    assert (tmp_path / "run" / "pictures" / first["evidence"][0]["crop"]).exists()
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Score against confidence" in page and page.count('class="crop"') == 6


def test_a_far_off_fixed_frame_changes_no_answer(parser_model):
    utm = scenes.matrix((5e5, 4e6, 30), z=1.0)
    scene = Scene(*THINGS, building=(FLOOR, *WALLS), fixed_from_world=utm)
    scene.vocabulary = "couch", "bag", "crate", "lamp", "bed"
    engine = engine_of(scene.look(TURNS[:10], base=BaseHeight(BASE_FROM_CAMERA[2])), parser_model)
    robot = Origin.at((utm @ np.array([0, 0, 1.1, 1]))[:3].tolist(), 1.0)

    assert engine.ask("How far is the couch?", robot).value == pytest.approx(2.4, abs=0.06)
    assert engine.ask("How high is the top of the couch?", robot).value == pytest.approx(
        0.8, abs=0.06
    )


def test_what_is_above_a_thing_is_the_lowest_of_several(parser_model):
    lower = block("bag", (0.2, 3.25, 0.95), (0.7, 3.45, 1.15))
    upper = block("lamp", (-0.5, 2.7, 1.6), (-0.1, 3.1, 1.8))
    scene = Scene(THINGS[0], lower, upper, building=(FLOOR, *WALLS))
    scene.vocabulary = "couch", "lamp", "bag"
    scene.look([(x, -1, math.pi / 2) for x in (-0.5, 0, 0.5)], base=BaseHeight(BASE_FROM_CAMERA[2]))

    assert engine_of(scene, parser_model).ask("What is above the couch?", ROBOT).text == "bag"
