import dataclasses
import json
import math
import os
import shutil
import socket
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import scans
import scenes
from rosbags.typesys import get_types_from_msg
from scans import write_lines
from support import GOLDEN, ROOT, TINY, assert_within, tiny_config

from onecanvas_ros import Engine, Origin, evaluate
from onecanvas_ros.core.atomic_io import locked
from onecanvas_ros.datasets.questions import read_questions
from onecanvas_ros.datasets.recorded_questions import ANSWER, ANSWER_FIELDS
from onecanvas_ros.datasets.scenes import read_scene
from onecanvas_ros.evaluation import tasks
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.messages import typestore

LEFT, FAR = "What is on my left?", "How far is the table?"
OPTIONS = "--model", TINY, "--set", "model.dtype=float32", "--max-new-tokens", 3, "--json"
TIMED = scenes.packets(scenes.room_frames()[:6])
ROWS = [
    {"id": "end", "type": "x", "question": LEFT, "answer": "sofa"},
    {"id": "early", "type": "x", "question": FAR, "answer": "2 m", "at": 2.5},
    {"id": "posed", "type": "y", "question": LEFT, "answer": "bed", "at": 4, "pose": [1, -1, 1, 2]},
    {"id": "again", "type": "y", "question": FAR, "answer": "no"},
]


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return scenes.write(tmp_path_factory.mktemp("recording") / "bag", TIMED)


@pytest.fixture
def evaluated(run, bag, tmp_path):
    """Runs `eval` on these rows, and gives its exit status, its JSON and its errors."""

    def command(rows, *options, out="run", source=bag):
        questions = write_lines(tmp_path / "questions.jsonl", rows)
        status, text, errors = run(
            "eval", source, questions, "--out", tmp_path / out, *OPTIONS, *options
        )
        return status, json.loads(text or "null"), errors

    return command


@pytest.fixture
def asked(monkeypatch):
    """The questions that reach the model."""
    texts, answer = [], Engine.answer

    def noting(engine, query, *rest):
        texts.append(query.question)
        if query.question == "Stop":
            raise KeyboardInterrupt
        return answer(engine, query, *rest)

    monkeypatch.setattr(Engine, "warm_up", lambda engine: None)
    monkeypatch.setattr(Engine, "answer", noting)
    return texts


def results(folder, untimed=False):
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    return [{**row, "timings": None, "cache_hit": None} for row in rows] if untimed else rows


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def cards(self, key):
        return [attributes[f"data-{key}"] for tag, attributes in self.tags if tag == "article"]

    def pictures(self):
        return json.loads(next(each for each in self.texts if each.startswith('["UklGR')))


def test_each_question_gets_what_ask_gives_at_its_time_and_pose(run, bag, evaluated, tmp_path):
    places = [(), ("--at", 2.5), ("--at", 4, "--pose", 1, -1, 1, 2), ()]
    direct = [
        json.loads(run("ask", bag, row["question"], *place, *OPTIONS)[1])[0]
        for row, place in zip(ROWS, places, strict=True)
    ]
    rows = [{**ROWS[0], "answer": ["sofa", direct[0]["answer"]]}, *ROWS[1:]]

    status, summary, errors = evaluated(rows, "--min-score", 25)

    assert (status, summary["count"], summary["score"]) == (0, 4, 25)
    assert summary["by_type"] == {"x": 50, "y": 0}
    assert "4 of 4 questions done" in errors
    written = results(tmp_path / "run")
    for result, expected in zip(written, direct, strict=True):
        assert result["prediction"] == expected["answer"]
        assert all(result[key] == expected[key] for key in ("origin", "frames", "tokens"))
    assert [len(each["thumbnails"]) for each in written] == [6, 2, 4, 6]
    assert [each["cache_hit"] for each in written] == [False, False, False, True]
    page = Page(tmp_path / "run" / "report.html")
    assert page.cards("outcome") == ["wrong", "wrong", "wrong", "right"]
    assert len(page.pictures()) == 6 + 3  # each frame and each canvas once

    status, summary, errors = evaluated(rows, "--min-score", 25.1)
    assert (status, summary["score"], "below --min-score 25.1" in errors) == (1, 25, True)


def test_an_interrupted_run_resumes_to_the_same_results(evaluated, asked, tmp_path):
    evaluated(ROWS, out="whole")
    assert evaluated([*ROWS, {"question": "Stop", "answer": "x", "at": 5}])[0] == 130
    assert [each["id"] for each in results(tmp_path / "run")] == ["early", "posed"]
    file = tmp_path / "run" / "results.jsonl"
    file.write_bytes(file.read_bytes()[:-50])  # as if the power had gone
    asked.clear()

    assert evaluated(ROWS)[0] == 0

    assert asked == [LEFT, LEFT, FAR]
    assert results(tmp_path / "run", untimed=True) == results(tmp_path / "whole", untimed=True)


def test_a_corrected_truth_is_scored_without_asking_again(evaluated, asked, tmp_path):
    evaluated(ROWS[:2])
    corrected = {**ROWS[1], "answer": results(tmp_path / "run")[1]["prediction"]}
    asked.clear()

    summary = evaluated([ROWS[0], corrected])[1]

    assert (asked, summary["score"]) == ([], 50)
    assert [each["score"] for each in results(tmp_path / "run")] == [0, 1]


def test_a_row_put_in_above_unnumbered_ones_asks_that_row_alone(run, bag, asked, tmp_path):
    def evaluate_rows(*rows):
        (tmp_path / "q.csv").write_text("\n".join(["question;answer;at", *rows]))
        return run("eval", bag, tmp_path / "q.csv", "--out", tmp_path / "run", *OPTIONS)[0]

    assert evaluate_rows(f"{LEFT};TRUE;0:02,5") == 0
    (before,) = results(tmp_path / "run")
    assert evaluate_rows(f"{FAR};2;", f"{LEFT};TRUE;0:02,5") == 0

    assert results(tmp_path / "run")[1] == {**before, "id": "2"}
    assert (before["truth"], before["at"]) == (["yes", "TRUE"], 2.5)
    assert [each for each in asked if each in (LEFT, FAR)] == [LEFT, FAR]


def test_a_run_is_never_mixed_with_another(evaluated, checkpoint_copy, tmp_path):
    evaluated(ROWS[:2])
    before = results(tmp_path / "run")
    assert evaluated(ROWS[:2], "--model", checkpoint_copy)[0] == 0  # a copy is the same model
    weights = max(checkpoint_copy.glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-40_000] + bytes(40_000))
    other_bag = scenes.write(tmp_path / "other", TIMED[:-5])

    for (status, _, errors), cause in [
        (evaluated(ROWS, "--model", checkpoint_copy), "of another model"),
        (
            evaluated(ROWS, "--set", "memory.max_frames=2"),
            "memory.max_frames = 32, where it is now 2",
        ),
        (evaluated(ROWS, source=other_bag), "on other data"),
        (evaluated([ROWS[0], {**ROWS[1], "at": 3}]), "'early', which has since been changed"),
        (evaluated(ROWS[1:]), "'end', which has since been changed"),
    ]:
        assert (status, cause in errors, "--restart" in errors) == (1, True, True)
    with locked(tmp_path / "run"):
        assert "Another run is writing" in evaluated(ROWS)[2]
    assert results(tmp_path / "run") == before

    assert evaluated(ROWS[2:3], "--restart")[1]["count"] == 1
    assert len(list((tmp_path / "run" / "pictures").iterdir())) == 4 + 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.jsonl", "mine", "belongs to no run"),
        ("report.html", "mine", "belongs to no run"),
        ("run.json", '{"mine": 1}', "does not describe a run"),
        ("run.json", '{"format": 2}', "A later release"),
    ],
)
def test_files_of_something_else_are_left_alone(evaluated, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)

    status, _, errors = evaluated(ROWS, "--restart", out=".")

    assert (status, message in errors, (tmp_path / name).read_text()) == (1, True, content)


@pytest.mark.parametrize("bad", [{"at": 99}, {"origin": "moon"}, {"answer": ""}])
def test_a_bad_row_is_named_before_the_model_loads(evaluated, checkpoint_copy, bad):
    max(checkpoint_copy.glob("*.safetensors")).unlink()

    status, _, errors = evaluated([ROWS[1], {**ROWS[0], **bad}], "--model", checkpoint_copy)

    assert (status, "questions.jsonl, line 2" in errors) == (1, True)


def test_a_question_that_the_node_would_refuse_scores_0_and_says_why(evaluated, tmp_path):
    too_early = {**ROWS[1], "at": 0.5}

    status, _, errors = evaluated([too_early])
    assert (status, "No question could be answered. No frame" in errors) == (1, True)

    status, summary, _ = evaluated([too_early, ROWS[0]])
    assert (
        status,
        summary["count"],
        "1 of the questions got no answer" in summary["notes"][0],
    ) == (0, 2, True)
    assert "No frame is remembered" in results(tmp_path / "run")[0]["error"]


def test_the_report_says_when_the_recording_is_damaged(evaluated, bag, tmp_path):
    (file,) = shutil.copytree(bag, tmp_path / "cut").glob("*.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])

    assert evaluated(ROWS[:1], source=file.parent)[0] == 0

    assert any("is truncated" in each for each in Page(tmp_path / "run" / "report.html").texts)


def test_limit_gives_a_partial_run_that_can_be_finished(evaluated, asked):
    trial, whole = evaluated(ROWS, "--limit", 1)[1], evaluated(ROWS)[1]

    assert [(each["count"], each["partial"]) for each in (trial, whole)] == [(1, True), (4, False)]
    assert len(asked) == 4


def test_users_text_stays_text_in_the_report(evaluated, tmp_path):
    markup = '</script><img src=x onerror="alert(1)"> {{ 7 * 7 }} <!--'
    evaluated([dict.fromkeys(("id", "type", "question", "answer"), markup)])
    evaluated([dict.fromkeys(("id", "type", "question", "answer"), "plain")], out="plain")

    page, plain = (Page(tmp_path / name / "report.html") for name in ("run", "plain"))

    assert [(tag, list(keys)) for tag, keys in page.tags] == [
        (tag, list(keys)) for tag, keys in plain.tags
    ]
    assert page.texts.count(markup) == 3  # as the type, the question and the truth
    assert page.cards("type") == [markup]
    assert not any({"src", "href"} & keys.keys() for _, keys in page.tags)


def test_two_runs_are_compared_on_the_questions_they_share(run, evaluated, tmp_path):
    evaluated(ROWS, out="a")
    long_answers = [each["prediction"] for each in results(tmp_path / "a")]
    rows = [*ROWS[:2], {**ROWS[2], "answer": long_answers[2]}, ROWS[3]]
    evaluated(rows, out="a")
    evaluated(rows[:3], "--max-new-tokens", 1, out="b")

    status, out, _ = run("report", tmp_path / "a", tmp_path / "b", "--json")

    comparison, page = json.loads(out), Page(tmp_path / "b" / "comparison.html")
    assert (status, comparison["change"]) == (0, pytest.approx(-100 / 3))
    assert [each["count"] for each in comparison["runs"]] == [3, 3]
    assert page.cards("outcome") == ["worse", "same", "same"]
    assert "query.max_new_tokens" in page.texts


def test_a_run_of_the_first_format_still_opens(run, tmp_path):
    folder = shutil.copytree(GOLDEN.parent / "saved" / "run-1", tmp_path / "run")

    summary = json.loads(run("report", folder, "--json")[1])

    assert (summary["by_type"], summary["partial"]) == ({"distance": 90, "other": 0}, True)


def test_evaluate_is_the_same_from_python(bag, evaluated, tmp_path):
    evaluated(ROWS)
    config = tiny_config({"model.image_size": "320x240", "query.max_new_tokens": 3})

    summary = evaluate(bag, tmp_path / "questions.jsonl", tmp_path / "python", config)

    assert summary.count == 4
    assert results(tmp_path / "python", untimed=True) == results(tmp_path / "run", untimed=True)


def test_the_lounges_questions_run_end_to_end(run, data, tmp_path):
    lounge = data / "hololens_lounge"

    status, out, _ = run(
        "eval", lounge / "lounge_bag", lounge / "questions.jsonl", "--out", tmp_path, *OPTIONS
    )

    assert (status, json.loads(out)["count"], len(json.loads(out)["by_type"])) == (0, 11, 8)
    assert_within(results(tmp_path)[0]["origin"]["position"][:2], (0.847, 1.690), 0.1)
    assert len(Page(tmp_path / "report.html").pictures()) == 32 + 1


def answer_packet(stamp_ns, text, released=False, **fields):
    """Of today's Answer.msg, or of the first release's."""
    kind = "first/msg/Answer" if released else "test/msg/Answer"
    file = ROOT / "test" / "saved" / "Answer-1.msg" if released else ROOT / "msg" / "Answer.msg"
    located = (ROOT / "msg" / "LocatedObject.msg").read_text()
    typestore().register(get_types_from_msg(located, "test/msg/LocatedObject"))
    typestore().register(get_types_from_msg(file.read_text(), kind))
    blank = {name: [] if name == "evidence" else 0 for name, _ in typestore().fielddefs[kind][1]}
    age = writer.build("builtin_interfaces/msg/Duration", 0, 0)
    at = writer.build("geometry_msgs/msg/Point", 1, -1, 1)
    turn = writer.build("geometry_msgs/msg/Quaternion", 0, 0, math.sin(1), math.cos(1))
    blank |= dict.fromkeys(("id", "unit", "reasoning", "error_msg", "model"), "")
    blank |= {"newest_frame_age": age, "oldest_frame_age": age, "question": LEFT, "text": text}
    blank |= {"header": writer.header(stamp_ns, "odom")}
    blank |= {"origin": writer.build("geometry_msgs/msg/Pose", at, turn)}
    packet = writer.pack("/onecanvas/answers", writer.build(kind, **blank | fields))
    if ANSWER not in typestore().fielddefs:
        typestore().register(get_types_from_msg(ANSWER_FIELDS, ANSWER))
    return type(packet)(packet.topic, ANSWER, packet.data)


@pytest.mark.parametrize("released", [False, True])
def test_the_recorded_answers_topic_gives_questions_with_their_time_and_origin(
    run, bag, tmp_path, released
):
    then = json.loads(run("ask", bag, LEFT, "--at", 2.5, "--pose", 1, -1, 1, 2, *OPTIONS)[1])[0]
    answers = [
        (4.2, answer_packet(scenes.START_NS + 2_500_000_000, then["answer"], released, id="q")),
        (4.3, answer_packet(0, "cut", released, error_code=7)),
        (
            5.5,
            answer_packet(0, "sofa", released, id="q", prefill_s=2.0),
        ),  # stamped by another clock
    ]
    recording = scenes.write(tmp_path / "bag", sorted(TIMED + answers, key=lambda each: each[0]))

    status, out, errors = run("eval", recording, "--out", tmp_path / "run", *OPTIONS)

    assert status == 0, errors
    assert (json.loads(out)["score"], "1 of the 3" in errors) == (50, True)
    written = results(tmp_path / "run")
    assert [(each["id"], each["at"], each["frames"]) for each in written] == [
        ("q", 2.5, 2),
        ("q#3", 3.5, 3),
    ]
    assert written[0]["origin"] == {"position": [1, -1, 1], "heading": pytest.approx(2)}
    copy = tmp_path / "run" / "recorded_questions.jsonl"
    copy.write_text(copy.read_text().replace('"sofa"', json.dumps(written[1]["prediction"])))
    assert (
        json.loads(run("eval", recording, copy, "--out", tmp_path / "run", *OPTIONS)[1])["score"]
        == 100
    )
    assert run("eval", recording, "/onecanvas/answers", "--out", tmp_path / "run", *OPTIONS)[0] == 0
    assert read_questions(copy)[1].answers != ("sofa",)  # the corrections are still there
    assert "no answers topic" in run("eval", bag, "--out", tmp_path / "none", *OPTIONS)[2]


def scene_rows(*scenes_and_more):
    return [
        {"id": number, "dataset": dataset, "scene_name": name, "question": f"Is it {number}?"}
        | {"question_type": "object_rel_distance", "options": ["A. x", "B. y"], "ground_truth": "A"}
        | (more[0] if more else {})
        for number, (dataset, name, *more) in enumerate(scenes_and_more)
    ]


VSI_SCENES = ("scannet", "scene0001_00"), ("scannetpp", "0a1b2c3d4e"), ("arkitscenes", "41000001")


@pytest.fixture
def vsi(tmp_path):
    """Two questions on each of three scenes, not in the order of their scenes."""
    for dataset, _ in VSI_SCENES:
        getattr(scans, f"write_{dataset}")(tmp_path / "data", frames=2)
    write_lines(tmp_path / "data" / "VSI-Bench" / "test.jsonl", scene_rows(*VSI_SCENES * 2))
    return tmp_path / "data"


def test_vsi_runs_by_its_protocol_with_one_prefill_a_scene(run, vsi, engine, tmp_path):
    (tmp_path / "robot.yaml").write_text("model: {image_size: 320x240}\nmemory: {max_frames: 1}")

    out = run(
        "eval",
        "vsi",
        "--data",
        vsi,
        "--out",
        tmp_path,
        "--config",
        tmp_path / "robot.yaml",
        *OPTIONS,
    )[1]

    summary, written = json.loads(out), results(tmp_path)
    assert (summary["count"], summary["total"], summary["partial"]) == (6, 5130, True)
    assert "query.max_new_tokens is 3, where the published figures have 128." in summary["notes"]
    assert [(each["tokens"], each["cache_hit"]) for each in written] == [(600, False)] * 3 + [
        (600, True)
    ] * 3
    for frame in read_scene(vsi, "scannetpp", "0a1b2c3d4e", size="640x480"):
        engine.observe(frame)
    direct = engine.ask(
        "Is it 4?\nA. x\nB. y", Origin.at((0.005, 0.4, 1.3), math.pi / 2), max_new_tokens=3
    )
    assert written[4]["prediction"] == direct.text
    for each in written:
        assert_within(
            [*each["origin"]["position"], each["origin"]["heading"]],
            (0.005, 0.4, 1.3, math.pi / 2),
            1e-6,
        )
    texts = Page(tmp_path / "report.html").texts
    assert {"Partial run:", "71.16"} <= set(texts)
    rescored = run("score", "vsi", vsi, tmp_path / "results.jsonl", "--json")[1]
    assert json.loads(rescored)["by_type"] == summary["by_type"]


def test_sqa3d_shares_a_prefill_among_the_questions_of_one_pose(run, tmp_path):
    scans.write_scannet(tmp_path, frames=2)
    poses = [((1, 0, 0), 0.5), ((1, 0.01, 0), 0.5)] * 2
    scans.write_sqa3d(tmp_path, [("scene0001_00", "What?", "sofa", *each) for each in poses])

    run("eval", "sqa3d", "--data", tmp_path, "--out", tmp_path / "run", *OPTIONS)

    written = results(tmp_path / "run")
    assert [(each["tokens"], each["cache_hit"]) for each in written] == [(160, False)] * 2 + [
        (160, True)
    ] * 2
    assert_within(
        [each["origin"]["position"] for each in written[2:]], [(3, 0.5, 1.3), (3, 0.51, 1.3)], 1e-6
    )


def test_predicted_geometry_replaces_the_scans_and_carries_the_agent_along(
    run, tmp_path, monkeypatch
):
    scans.write_scannet(tmp_path, frames=2)
    scans.write_sqa3d(tmp_path, [("scene0001_00", "What?", "sofa", (1, 0, 0), 0.5)])
    true = read_scene(tmp_path, "scannet", "scene0001_00")
    elsewhere = scenes.matrix((10, 20, -1), z=math.pi / 2)

    def predict(images):
        assert np.array_equal(images, [each.rgb for each in true])
        return [
            dataclasses.replace(
                each, fixed_from_camera=elsewhere @ each.fixed_from_camera, estimated=True
            )
            for each in true
        ]

    monkeypatch.setattr(tasks, "GeometryPredictor", lambda config: predict)
    command = "eval", "sqa3d", "--data", tmp_path, "--out", tmp_path / "run", *OPTIONS
    status, out, _ = run(*command, "--geometry", "predicted")

    (written,) = results(tmp_path / "run")
    assert status == 0 and written["depth_source"] == "estimated" and "images alone" in out
    assert_within(written["origin"]["position"], (10 - 0.5, 20 + 3, 1.3 - 1), 1e-6)
    assert_within(written["origin"]["heading"], 0.5 - math.pi + math.pi / 2, 1e-6)
    assert "other data" in run(*command)[2]


def test_spbench_shows_only_the_listed_images(run, tmp_path):
    scans.write_scannet(tmp_path, frames=5)
    lists = {"si": ["3.jpg"], "mv": ["0.jpg", "4.jpg"]}
    for number, (split, images) in enumerate(lists.items()):
        rows = scene_rows((*VSI_SCENES[0], {"id": number, "images": images}))
        write_lines(tmp_path / "spbench" / f"spbench_{split}.jsonl", rows)

    run("eval", "spbench", "--data", tmp_path, "--out", tmp_path / "run", *OPTIONS)

    single, multiple = (
        [each["frames"], each["origin"]["position"][0], each["origin"]["heading"]]
        for each in results(tmp_path / "run")
    )
    forward = scans.camera_pose(3)[:3, 2]
    assert_within(single, (1, 0.03, np.arctan2(forward[1], forward[0])), 1e-6)
    assert_within(multiple, (2, 0.02, math.pi / 2), 1e-6)


def test_missing_and_damaged_scenes_are_named_and_can_be_added_later(run, vsi, asked, tmp_path):
    command = "eval", "vsi", "--data", vsi, "--out", tmp_path / "run", "--min-score", 0, *OPTIONS
    shutil.rmtree(vsi / "scannetpp")
    (vsi / "scannet/scans/scene0001_00/color/1.jpg").write_text("")

    status, out, errors = run(*command)

    assert (status, json.loads(out)["count"], "4 questions were skipped" in errors) == (
        1,
        2,
        True,
    )
    assert "0a1b2c3d4e/iphone/rgb is missing. Request ScanNet++ at https://" in errors
    assert "color/1.jpg is damaged" in errors
    scans.write_scannet(vsi, frames=2)
    scans.write_scannetpp(vsi, frames=2)
    status, out, errors = run(*command)
    assert (status, json.loads(out)["count"], len(asked), "is missing" in errors) == (
        0,
        6,
        6,
        False,
    )

    status, _, errors = run("eval", "vsi", "--data", vsi / "VSI-Bench", "--out", tmp_path / "none")
    assert (status, "No scene of VSI-Bench was found" in errors) == (1, True)


def test_a_run_on_an_earlier_releases_frames_opens_but_is_not_resumed(run, vsi, tmp_path):
    command = "eval", "vsi", "--data", vsi, "--out", tmp_path, *OPTIONS
    run(*command, "--limit", 1)
    header = json.loads((tmp_path / "run.json").read_text())
    del header["frame_revisions"]
    (tmp_path / "run.json").write_text(json.dumps(header))

    status, _, errors = run(*command)

    assert status == 1 and "frames of arkitscenes and scannetpp" in errors and "--restart" in errors
    assert run("report", tmp_path)[0] == 0


def test_a_restart_with_a_model_that_cannot_load_keeps_the_earlier_run(run, vsi, tmp_path):
    arguments = ["eval", "vsi", "--data", vsi, *OPTIONS, "--out", tmp_path / "run"]
    assert run(*arguments)[0] == 0
    earlier = results(tmp_path / "run")
    unusable = "--set", "model.quantization=fp8", "--set", "model.device=cpu"

    status, _, log = run(*arguments, "--restart", *unusable)

    assert (status, "fp8" in log, results(tmp_path / "run")) == (1, True, earlier)
    assert run(*arguments, "--restart")[0] == 0
    assert len(results(tmp_path / "run")) == len(earlier)


@pytest.mark.slow
def test_two_processes_give_the_results_of_one(run, vsi, tmp_path):
    arguments = ["eval", "vsi", "--data", vsi, *OPTIONS, "--set", "model.device=cpu", "--out"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    team = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    team |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "onecanvas_ros", *map(str, arguments), tmp_path / "two"],
            env={**os.environ, **team, "RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        alone = json.loads(run(*arguments, tmp_path / "one")[1])
        (first, first_log), (second, second_log) = (
            each.communicate(timeout=300) for each in processes
        )
    finally:
        for each in processes:
            each.kill()

    assert [each.returncode for each in processes] == [0, 0], first_log + second_log
    assert "2 of 2 questions done" in first_log and "4 of 4 questions done" in second_log
    assert (json.loads(first) | {"report": ""}, second) == (alone | {"report": ""}, "")
    assert results(tmp_path / "two", untimed=True) == results(tmp_path / "one", untimed=True)
    assert not list((tmp_path / "two").glob("*part*"))
