"""The default models for a CPU, with their real weights, on a labelled room."""

import json

import pytest
from support import real_weights

from onecanvas_ros import Config, evaluate


@pytest.fixture(scope="module")
def results(data, parser_model, tmp_path_factory):
    room, defaults = data / "rooms" / "living_room", Config().locate
    if not room.is_dir():
        pytest.skip(f"needs the labelled room {room}")
    settings = {
        "model.name": "none",
        "query.parser": parser_model,
        "locate.model": real_weights("google/owlvit-base-patch32"),
        "locate.classifier": real_weights(defaults.classifier),
        "locate.segmenter": real_weights(defaults.segmenter),
    }
    out = tmp_path_factory.mktemp("room")
    evaluate(room / "bag", room / "questions.jsonl", out, Config.from_settings(settings))
    return [json.loads(each) for each in (out / "results.jsonl").read_text().splitlines()]


def test_it_answers_most_questions_and_is_right_where_it_is_confident(results):
    confident = [each["score"] for each in results if (each["confidence"] or 0) >= 0.7]

    assert sum(each["score"] for each in results) >= 0.8 * len(results)
    assert len(confident) >= len(results) / 2 and sum(confident) >= 0.9 * len(confident)


def test_it_invents_nothing(results):
    absent = [each for each in results if each["truth"][0] in ("not seen", "no")]

    assert absent and all(each["score"] == 1 and not each["evidence"] for each in absent)
