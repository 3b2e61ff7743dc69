import contextlib
import json

import pytest
import scenes
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import assert_within

from onecanvas_ros import OneCanvasError, Origin
from onecanvas_ros.core import limits
from onecanvas_ros.datasets.moments import walk
from onecanvas_ros.datasets.questions import Question, read_questions
from onecanvas_ros.memory import archive

EXPECTED = [
    Question(id="007", text="Is there a café, or a “bar”?", answers=("no",), at_s=90.5),
    Question(
        id="b", text="How large, in m²?", answers=("1.50",), type="area", origin=Origin.camera()
    ),
    Question(id="3", text="What?", answers=("on",), type="area", origin=Origin.at((1, -2, 0.5), 3)),
]
JSON_ROWS = [
    '{"id": "007", "question": "Is there a café, or a “bar”?", "answer": false, "at": 90.5}',
    '{"id": "b", "question": "How large, in m²?", "answer": 1.50, "type": "area", "origin": "camera", "at": null}',  # noqa: E501
    '{"Question": "What?", "answer": ["on"], "type": "Area", "pose": [1, -2, 0.5, 3]}',
]
YAML = """\
- id: 007
  question: Is there a café, or a “bar”?
  answer: no
  at: 1:30.5
- &area {type: area, id: b, question: "How large, in m²?", answer: 1.50, origin: Camera}
- <<: *area
  id: 3
  origin: ~
  question: What?
  answer: on
  pose: [1, -2, 0.5, 3]
"""
CSV = """\
id,question,answer,type,at,origin,pose
007,"Is there a café, or a “bar”?",no,,90.5,,
b,"How large, in m²?",1.50,area,,camera,
,What?,on,area,,,"[1, -2, 0.5, 3]"
"""
SPREADSHEET = """\
sep=;
Questions for the night shift;;;;;;
;;;;;;
ID;Question ;ANSWER;Type;At (s);Origin;Pose;
007;Is there a café, or a “bar”?;no;;90,5;;;
;;;;;;
b;How large, in m²?; 1,50 ;area;;CAMERA;;
;What?;on;AREA;end;;1 -2 0,5 3;
"""
FILES = {
    "q.jsonl": "\n\n# Next\n".join(JSON_ROWS),
    "q.json": f'{{"questions": [{",".join(JSON_ROWS)}]}}',
    "q.yaml": YAML,
    "q.YML": f"questions:\n{YAML}",
    "q.csv": CSV,
    "sheet.csv": SPREADSHEET,
    "sheet.txt": SPREADSHEET.replace(";", "\t"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")],
)
def test_every_way_of_saving_gives_the_same_questions(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(FILES[name], encoding, newline=newline)

    assert read_questions(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "question,answer\nA?,b\nC?,\n,e", "line 3: there is no 'answer'. 1 more"),
        ("q.csv", "question,answer\nLeft, or right?,left", "line 2: there are 3 cells"),
        ("q.csv", 'question,answer\n"A?,b\nC?,d', "line 2: not valid CSV"),
        ("q.csv", 'question;answer\nA?;"1,200"', "line 2: .* Write 1200 or 1.200"),
        ("q.csv", "question,answer,at\nA?,b,-3", "line 2: 'at' is '-3'"),
        ("q.csv", "question,answer,at,time\nA?,b,1,2", "'time' gives 'at' a second time"),
        ("q.csv", "question,answer,orign\nA?,b,camera", "Did you mean 'origin'"),
        ("q.csv", "question,answer,origin\nA?,b,map", "'origin' is 'map'"),
        ("q.csv", "question,answer,pose\nA?,b,1 2 3", "'pose' is '1 2 3'"),
        ("q.csv", "question,answer,pose\nA?,b,1 2 3 90", "90° is 1.5708"),
        ("q.jsonl", '{"question": "A?", "answer": "b", "at": NaN}', "'at' is 'nan'"),
        ("q.jsonl", "", "no question"),
        ("q.csv", "", "no row of headings"),
        ("q.csv", "question,answer,pose\nA?,b,1 2 nan 0", "line 2: The origin is at"),
        ("q.csv", "question,answer,origin,pose\nA?,b,robot,1 2 3 0", "both"),
        ("q.csv", "id,question,answer\n1,A?,b\n1,C?,d", "line 3: the id '1' .*line 2"),
        ("q.csv", "question,answer\nA?,#DIV/0!", "the spreadsheet's formula"),
        ("q.csv", "A?,b\nC?,d", "no row of headings"),
        ("q.csv", "question,answer\n", "holds no question"),
        ("q.csv", f"question,answer\n{'?' * 4001},b", "line 2: The question has 4,001"),
        ("q.jsonl", '{"question": "A?", "answer": "b"}\n\n{"question": “A”}', "line 3: not valid"),
        ("q.jsonl", '{"question": "A?", "answer": {"x": 1}}', "line 1: 'answer' is nested"),
        ("q.jsonl", '{"question": "A?", "answer": "\\ud800"}', "not valid Unicode"),
        ("q.jsonl", '"A?"', "line 1: this is not a row"),
        ("q.jsonl", "[" * 100_000, "nested too deeply"),
        ("q.yaml", "- question: Which: left?\n  answer: b", "line 1: not valid YAML"),
        ("q.yaml", "- question: A?\n  answer: b\n  question: C?", "a second time"),
        ("q.yaml", "- &a {question: A, answer: &b [*b, *a]}", "'answer' is nested"),
        ("q.xlsx", "PK", "save as CSV"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_row_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")

    with pytest.raises(OneCanvasError, match=message):
        read_questions(tmp_path / name)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("0,760 m", "0.760 m"),
        ("1.250", "1.250"),
        ("1,234.5", "1234.5"),
        ("1.234,5 cm", "1234.5 cm"),
        ("1\u202f234,5", "1234.5"),
        ("1,234,567", "1234567"),
        ("1,25E+02", "125"),
        ("\u22122", "-2"),
        ("1,2,3", "1,2,3"),
        ("shelves 1,2", "shelves 1,2"),
    ],
)
def test_an_amount_is_read_as_a_spreadsheet_spells_it(tmp_path, written, read):
    (tmp_path / "q.csv").write_text(f"question;answer\nHow\u00a0far?;{written}", "utf-8")

    (question,) = read_questions(tmp_path / "q.csv")

    assert (question.text, question.answers) == ("How far?", (read,))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "q.csv").open("wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)

    with pytest.raises(OneCanvasError, match="is over"):
        read_questions(tmp_path / "q.csv")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 300), st.integers(0, 9), st.text(max_size=4))
def test_a_damaged_file_gives_questions_or_a_message(tmp_path_factory, name, at, cut, insert):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(FILES[name][:at] + insert + FILES[name][at + cut :], "utf-8")

    with contextlib.suppress(OneCanvasError):
        assert all(each.text and each.answers for each in read_questions(path))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@example("¿A¿\ue080?")
@given(st.text(min_size=1, max_size=30).map(lambda text: f"¿{text}?"))
def test_any_text_saved_as_utf8_arrives_unchanged(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(json.dumps({"question": text, "answer": "b"}, ensure_ascii=False), "utf-8")

    assert read_questions(path)[0].text == text.replace("\u00a0", " ")


def asked_at(*times_s):
    return [Question(id=str(each), text="?", answers=("a",), at_s=each) for each in times_s]


def test_a_walk_gives_each_question_its_own_moment_and_nothing_later(tmp_path):
    frames = scenes.room_frames()[:8]  # one a second, from 1 s
    bag = scenes.write(tmp_path / "bag", scenes.packets(frames))
    memory = scenes.new_memory(scenes.EVERY_TOKEN)

    too_early, *moments = walk(bag, asked_at(None, 5.5, 0.5, 2.5), memory)

    assert "No frame is remembered" in str(too_early.shown)
    for (question, shown), (at_s, count) in zip(
        moments, [(2.5, 2), (5.5, 5), (None, 8)], strict=True
    ):
        assert question.at_s == at_s
        assert [each.stamp_ns for each in shown.keyframes] == [
            each.stamp_ns for each in frames[:count]
        ]
        assert_within(shown.origin.position_m, frames[count - 1].fixed_from_camera[:3, 3], 1e-6)
    with pytest.raises(OneCanvasError, match=r"'at' is 80 s, but .* lasts 8\.0 s"):
        next(walk(bag, asked_at(2, 80), scenes.new_memory()))

    archive.save(memory.keyframes, tmp_path / "saved", memory.place)
    (saved,) = walk(tmp_path / "saved", asked_at(None), scenes.new_memory())
    assert_within(saved.shown.origin.position_m, moments[-1].shown.origin.position_m, 1e-6)
    with pytest.raises(OneCanvasError, match="saved memory"):
        next(walk(tmp_path / "saved", asked_at(2), scenes.new_memory()))
