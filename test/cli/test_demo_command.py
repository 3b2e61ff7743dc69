"""How the `demo` command ends."""

from pathlib import Path

from onecanvas_ros.cli.node import _closing
from onecanvas_ros.datasets.questions import Question


def asked(*truths):
    return [Question(id="", text="How far, in meters?", answers=each) for each in truths]


def test_the_score_counts_a_refusal_as_zero_and_skips_questions_without_a_truth():
    questions = asked(("sofa", "couch"), ("10",), ("left",), ())

    closing = _closing(questions, ["The couch.", "11", None, "bed"], None)

    assert closing.splitlines() == [
        "Score: 63.3 out of 100, on 3 questions.",  # (100 + 90 + 0) / 3
        "Next, try your own RGB-D recording: make demo BAG=path/to/bag",
    ]


def test_the_next_step_for_a_recording_depends_on_whether_anything_was_answered():
    answered, refused = (_closing(asked(()), [each], Path("my bag")) for each in ("2", None))

    assert answered.startswith("There is no score") and "On a robot" in answered
    assert refused.endswith("onecanvas doctor 'my bag'")
