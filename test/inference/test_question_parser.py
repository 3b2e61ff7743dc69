"""The question parser with its shipped adapter, on wordings that it was not trained on."""

import json
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from safetensors.torch import load_file, save_file
from support import ROOT

from onecanvas_ros.core.errors import CheckpointError, NotMeasurableError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.datasets.benchmarks import read_spbench, read_sqa3d, read_vsi
from onecanvas_ros.inference.questions.assembly import assemble, check
from onecanvas_ros.inference.questions.parser import QuestionParser
from onecanvas_ros.inference.questions.records import ParsedQuestion, Reference
from onecanvas_ros.inference.questions.tags import KINDS, OWNED_ROLES, OWNERS, ROLES, TaggedWord
from onecanvas_ros.inference.questions.words import (
    read_length_m,
    read_side,
    singular,
    split_choices,
)
from onecanvas_ros.training.question_parser.grammar import Grammar

LABELS = ROOT / "test" / "data"
DECLINED = "declined"


@pytest.fixture(scope="module")
def encoder(parser_model):
    return parser_model


@pytest.fixture(scope="module")
def parser(encoder):
    return QuestionParser(encoder)


def name_of(thing):
    """Such as "cup[on table]", "chair[left 2m room]", "*" for any thing, "@0" for a mark."""
    within = thing.within_m and f"{round(thing.within_m, 2):g}m"
    landmark = thing.anchor and name_of(thing.anchor)
    parts = thing.side, thing.relation, within, thing.pick, landmark, thing.in_room and "room"
    qualifiers = " ".join(filter(None, parts))
    name = (thing.name or "*") if thing.mark is None else f"@{thing.mark}"
    return f"{name}[{qualifiers}]" if qualifiers else name


def describe(parser, question):
    """The whole parse in a line."""
    try:
        parsed = parser.parse(question)
    except NotMeasurableError:
        return DECLINED
    parts = {
        parsed.kind: ", ".join(map(name_of, parsed.things)),
        "from": parsed.anchor and name_of(parsed.anchor),
        "at": parsed.standing_at and name_of(parsed.standing_at),
        "facing": parsed.facing and name_of(parsed.facing),
        "sides": ", ".join(words for _, words in parsed.sides),
        "unit": parsed.unit_m and f"{parsed.unit_m:g}",
        "choices": "".join(letter for letter, _ in parsed.choices),
    }
    return "; ".join(f"{key} {value}" for key, value in parts.items() if value)


def mistakes(parser, expected):
    """The questions that are misread, and those that are declined though they can be measured."""
    found = {question: describe(parser, question) for question in expected}
    differing = {key: value for key, value in found.items() if value != expected[key]}
    misread = {key: value for key, value in differing.items() if value != DECLINED}
    return misread, [key for key in differing if key not in misread]


def read_template(question):
    """What a question of VSI-Bench or SPBench asks, from the template that made it."""
    text, *options = re.split(r"\n(?=[A-D]\. )", question.text)
    letters = f"; choices {''.join(each[0] for each in options)}" if options else ""
    templates = {
        r"How many (.+)\(s\) ": r"count \1" + "[room]" * ("this room" in text),
        r"longest dimension .* of the (.+), measured in centimeters": r"size \1; unit 0.01",
        r"between the (.+) and the (.+) \(in meters": r"distance \1; from \2; unit 1",
        r"objects \((.+)\) is (?:the closest|closer) to the (.+)\?": r"nearest \1; from \2",
        r"by the (.+) and facing the (.+), is the (.+) to my (.+?)\?": (
            r"direction \3; at \1; facing \2; sides \4"
        ),
        r"by the (.+) and facing the (.+), is the (.+) to the left or the right of": (
            r"direction \3; from \2; at \1; facing \2; sides left, right"
        ),
        r"perspective, is the (.+) to the (.+)'s (.+)\?": r"direction \1; from \2; sides \3",
    }
    if question.type in ("room_size_estimation", "route_planning", "obj_appearance_order"):
        return DECLINED
    (reading,) = (
        found.expand(form) for each, form in templates.items() if (found := re.search(each, text))
    )
    plurals = r"\b(blind|book|shoe|curtain|door|cabinet|drawer|slipper)s\b(?<!of drawers)"
    return re.sub(plurals, r"\1", reading.lower().replace(", or ", ", ")) + letters


def benchmark_questions(data):
    return [*read_vsi(data / "benchmarks"), *read_spbench(data / "benchmarks")]


def sqa3d_labels(data):
    """The sample's expected parses: of each question alone, and after its situation."""
    labels = YAML(typ="safe").load(LABELS / "sqa3d_labels.yaml")
    questions = {each.id: each.text for each in read_sqa3d(data / "benchmarks")}
    file = data / "benchmarks" / "sqa3d" / "v1_balanced_questions_test_scannetv2.json"
    entries = json.loads(file.read_text())["questions"]
    bare = {str(each["question_id"]): each["question"] for each in entries}
    sample = random.Random(0).sample(sorted(questions), 300)
    assert {*labels["asks"], *map(str, labels["not_measurable"])} == set(sample)
    alone = [(bare[key], labels["asks"].get(key, DECLINED)) for key in sample]
    poses = {key: f"{labels['asks'][key]}; {pose}" for key, pose in labels["poses"].items()}
    return alone, [(questions[key], poses.get(key, DECLINED)) for key in sample]


@pytest.mark.parametrize("part", ["development", "held_out"])
def test_free_wordings_are_understood_and_seldom_misread(parser, part):
    expected = YAML(typ="safe").load(LABELS / "paraphrases.yaml")[part]
    measurable = sum(each != DECLINED for each in expected.values())

    misread, lost = mistakes(parser, expected)

    assert len(misread) < 0.03 * len(expected), misread
    assert len(lost) < 0.1 * measurable, lost


@pytest.mark.parametrize("read", [read_vsi, read_spbench])
def test_each_benchmark_type_is_read_as_its_template_means_or_declined(parser, data, read):
    questions = read(data / "benchmarks")
    for kind in {each.type for each in questions}:
        texts = {each.text: each for each in questions if each.type == kind}
        drawn = random.Random(0).sample(sorted(texts), min(len(texts), 20))

        misread, lost = mistakes(parser, {each: read_template(texts[each]) for each in drawn})

        assert not misread
        assert len(lost) <= 0.05 * len(drawn), lost


def test_few_sqa3d_questions_are_taken_for_what_they_do_not_ask(parser, data):
    for labelled in sqa3d_labels(data):
        found = [(text, label, describe(parser, text)) for text, label in labelled]
        misread = [each for each in found if each[2] not in (each[1], DECLINED)]

        assert len(misread) < 0.03 * len(labelled), misread
        assert any(label == parse != DECLINED for _, label, parse in found)


def test_a_parse_holds_the_qualifiers_the_pose_and_the_options_as_offered(parser):
    parsed = parser.parse(
        f"If I stand by {MARK} and face {MARK}, where is the red mug on the nearest desk: "
        "ahead, behind me or to my left?\nA. ahead\nB. behind me\nC. to my left"
    )

    desk = Reference("desk", pick="nearest")
    assert 0.6 < parsed.confidence <= 1
    assert parsed == ParsedQuestion(
        "direction",
        (Reference("red mug", relation="on", anchor=desk),),
        standing_at=Reference(mark=0),
        facing=Reference(mark=1),
        sides=(("front", "ahead"), ("behind", "behind"), ("left", "left")),
        choices=(("A", "ahead"), ("B", "behind me"), ("C", "to my left")),
        confidence=parsed.confidence,
    )


def test_lettered_options_become_the_things_to_compare(parser):
    question = "Which object is closest to the tv?\nA. the chair on my left\nB. lamp"

    assert describe(parser, question) == "nearest chair[left], lamp; from tv; choices AB"


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("How many chairs are in the kitchen?", "The qualifier 'in the kitchen' cannot be"),
        ("What colour is the sofa?", "not understood as one of the kinds that can be measured"),
        ("Where is the sofa?\nA. north\nB. south", "The direction 'north' cannot be"),
        ("How far is the sofa?" + " Thanks." * 400 + " The other one.", "at most 128"),
        (" \n", "empty"),
    ],
    ids=["qualifier", "kind", "option", "long", "empty"],
)
def test_a_decline_gives_its_cause(parser, question, cause):
    with pytest.raises(NotMeasurableError, match=cause):
        parser.parse(question)


def test_any_text_is_parsed_or_declined(parser):
    rng = random.Random(0)
    pieces = [MARK, "A.", "B.", "\n", "\0", "\ud800", "\u200b", "椅", "[MASK]", "-", "1e9", "'s"]
    pieces += re.findall(r"\S+", "how far is the sofa within 2 m of on my left or right ( ) ?")
    texts = [" ".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(200)]

    assert sum(describe(parser, each) == DECLINED for each in texts) > 150


def test_two_threads_load_and_parse_as_one_does(parser, encoder):
    questions = [f"How far is the {each}?" for each in ("sofa", "red waste bin", "tv on my left")]
    fresh = QuestionParser(encoder)

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda each: fresh.parse(each).things, questions * 10))

    assert found == [parser.parse(each).things for each in questions] * 10


def test_making_a_parser_does_not_import_torch():
    code = (
        "import sys; from onecanvas_ros.inference.questions.parser import QuestionParser; "
        "QuestionParser(); sys.exit('torch' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_encoder_that_cannot_be_loaded_is_a_checkpoint_error(tmp_path):
    for name in ("nobody/nothing", str(tmp_path), str(tmp_path / "absent")):
        with pytest.raises(CheckpointError):
            QuestionParser(name).load()


def test_another_encoder_of_the_same_shape_is_refused(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path / "other", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(Path(encoder, "model.safetensors"))
    weights["embeddings.word_embeddings.weight"] *= 1.1
    save_file(weights, tmp_path / "other" / "model.safetensors")

    with pytest.raises(CheckpointError, match="not trained on the encoder"):
        QuestionParser(str(tmp_path / "other")).load()


@pytest.mark.parametrize(
    ("kind", "tagged"),
    [
        # The side is the robot's, and a reference would take it from the table.
        ("count", "cups/name/thing left/side/thing near/near/thing table/name/thing+"),
        # It asks about the nearest of all chairs, not the nearest of those on the left.
        ("exists", "nearest/nearest/thing chair/name/thing left/side/thing"),
        ("count", "cups/name/thing on/on/thing"),
        ("count", "cups/name/thing plates/name/thing"),
        ("count", "cups/name/thing meters/unit"),
        ("height", "cup/name/thing desk/name/anchor"),
        ("height", "cup/name/thing feet/unit inches/unit"),
        ("distance", "left/side/thing"),
        ("nearest", "cup/name/thing"),
        ("direction", "cup/name/thing left/option"),
    ],
)
def test_tags_that_would_lose_a_part_of_the_question_are_declined(kind, tagged):
    with pytest.raises(NotMeasurableError):
        check(assemble(kind, [TaggedWord(*each.split("/")) for each in tagged.split()]))


def test_plurals_become_singular():
    pairs = (
        "boxes:box, shelves:shelf, bookshelves:bookshelf, people:person, tvs:tv, vases:vase, "
        "wine glasses:wine glass, glasses:glasses, glass:glass, batteries:battery, ties:tie, "
        "chests of drawers:chest of drawers, knives:knife, gloves:glove, benches:bench, "
        "scissors:scissors, cactus:cactus, shoes:shoe, mattresses:mattress, lens:lens"
    )
    expected = dict(each.split(":") for each in pairs.split(", "))

    assert {each: singular(each) for each in expected} == expected


def test_lengths_and_sides_are_read():
    lengths_m = {"2 m": 2, "half a metre": 0.5, "a foot": 0.3048, "two and a half meters": 2.5}
    lengths_m |= {"twenty-five cm": 0.25, "1,5 m": 1.5, "1,500 mm": 1.5, "3 metrs": 3}

    assert {each: read_length_m(each.split()) for each in lengths_m} == pytest.approx(lengths_m)
    assert read_side("left-back") == ("back-left", "left-back")
    assert read_side("on my rigth-hand side") == ("right", "right")
    for text in ("2", "-", "a few m", "2 3 m", "2 steps", "2 decimeters"):
        with pytest.raises(NotMeasurableError):
            read_length_m(text.split())
    for text in ("left right", "near", "to my"):
        with pytest.raises(NotMeasurableError):
            read_side(text)


def test_lettered_options_are_split_off_and_what_follows_them_is_kept():
    assert split_choices("Where? (a) left or (b) right. Not that one.") == (
        "Where?  Not that one.",
        (("a", "left"), ("b", "right")),
    )
    assert split_choices("I am at desk A. Where is it?") == ("I am at desk A. Where is it?", ())


def test_every_wording_has_known_tags_and_every_tag_is_taught():
    grammar, rng = Grammar(["zebra", "vexed"]), random.Random(0)
    examples = [grammar.draw(rng) for _ in range(5000)]
    words = [word for each in examples if each.kind != "other" for word in each.words]

    assert {each.kind for each in examples} == set(KINDS)
    assert {each.role for each in words} == set(ROLES)
    assert {each.owner for each in words if each.role in OWNED_ROLES} == set(OWNERS)
    assert not any(set(each.text) & set("$@*[]{}<>") for each in words if each.text != MARK)


def test_training_is_seeded_and_writes_an_adapter_that_loads(encoder, run, tmp_path):
    for name in "ab":
        command = "train", "parser", "--encoder", encoder, "--steps", 3, "--out", tmp_path / name
        assert run(*command)[0] == 0
    first, second = (load_file(tmp_path / name / "adapter.safetensors") for name in "ab")

    assert all(first[key].equal(second[key]) for key in first)
    assert {bool(each.any()) for key, each in first.items() if ".up." in key} == {True}
    QuestionParser(encoder, tmp_path / "a").load()
