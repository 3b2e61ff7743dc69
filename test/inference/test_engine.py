import dataclasses
import gc
import threading
import weakref

import numpy as np
import pytest
import torch
from support import assert_within, load_case, observe_case, step_logits, tiny_config

from onecanvas_ros import Engine, Frame, OneCanvasError, Origin, PixelMark, Query
from onecanvas_ros.core.errors import CanceledError, Code
from onecanvas_ros.core.records import MARK, TokenLayout
from onecanvas_ros.sim import box_room

CASE = "situated_320x240"


def calls_to(module, monkeypatch):
    """The length of the input of each call to a module."""
    lengths, forward = [], module.forward

    def counting(first, *others, **named):
        lengths.append(len(first))
        return forward(first, *others, **named)

    monkeypatch.setattr(module, "forward", counting)
    return lengths


def stock_logits(model, query):
    """The whole prompt in one uncached pass through transformers' own text model."""
    parts = (
        model.prefix_tokens(model.canvas),
        model.question_tokens(model.canvas, query.question, []),
    )
    embeddings = torch.cat([each.embeddings for each in parts])
    ids = torch.cat([each.position_ids for each in parts], dim=1)
    hidden = model.network.model.language_model(
        inputs_embeds=embeddings[None],
        position_ids=torch.cat([torch.arange(len(embeddings))[None], ids])[:, None],
        visual_pos_masks=(torch.arange(len(embeddings)) < len(parts[0]))[None],
        deepstack_visual_embeds=list(parts[0].deepstack),
        use_cache=False,
    ).last_hidden_state
    return model.network.lm_head(hidden[0, -1])


@pytest.mark.parametrize("repeats", [1, 100], ids=["short", "longer than the spare cache"])
def test_cached_logits_equal_an_uncached_pass_through_the_stock_model(engine, repeats):
    query, _ = observe_case(engine, CASE)
    engine.ask(query)
    other = dataclasses.replace(query, question="Where is it? " * repeats)

    answer, logits = step_logits(engine, other)

    assert answer.cache_hit
    assert_within(logits[0], stock_logits(engine.model, other), 1e-3)


@pytest.mark.parametrize("failure", [CanceledError(), RuntimeError("a fault")])
@pytest.mark.parametrize("after_checks", [12, 20, 30, 60])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_stopped_query_leaves_later_logits_unchanged(engine, failure, after_checks, elsewhere):
    query, expected = observe_case(engine, CASE)
    engine.ask(query)
    origin = Origin.at((3, 1, 1), 0.4) if elsewhere else query.origin
    stopped = Query("A different question?", origin, max_new_tokens=50)
    checks = iter(range(after_checks))

    def check():
        if next(checks, None) is None:
            raise failure

    with pytest.raises(type(failure)):
        engine.answer(stopped, engine.memory.select(stopped), check)

    assert_within(step_logits(engine, query)[1], expected["step_logits"], 2e-2)


def test_cancel_keeps_the_text_so_far(engine):
    query, expected = observe_case(engine, CASE)
    cancel, streamed = threading.Event(), []

    def on_text(text):
        streamed.append(text)
        if len(text) == 3:
            cancel.set()

    with pytest.raises(CanceledError) as stop:
        engine.ask(query, on_text=on_text, cancel=cancel)

    assert streamed == [expected["answer"][:length] for length in (1, 2, 3)]
    assert stop.value.partial_text == expected["answer"][:3]


def test_a_deadline_stops_a_query(engine):
    query, _ = observe_case(engine, CASE)

    with pytest.raises(OneCanvasError) as stop:
        engine.ask(query, timeout_s=0)

    assert stop.value.code is Code.TIMEOUT


def test_frames_are_encoded_once_and_a_follow_up_runs_only_its_own_tokens(engine, monkeypatch):
    encoded = calls_to(engine.model.network.model.visual, monkeypatch)
    run = calls_to(engine.model.decoder._layers[0].gate_up_proj, monkeypatch)
    query, expected = observe_case(engine, CASE)
    assert len(encoded) == 8

    engine.ask(query, max_new_tokens=1)
    first, run[:] = sum(run), []
    engine.ask(query, max_new_tokens=1)

    assert first == len(expected["input_ids"])
    assert sum(run) == first - 4 - len(expected["valid_indices"])
    assert len(encoded) == 8


def test_the_cache_survives_jitter_but_not_motion_new_frames_or_clearing(engine):
    frames, _, _ = load_case(CASE)
    engine.observe(frames[0])

    def ask(x_m, yaw_rad):
        return engine.ask("Where?", Origin.at((x_m, 0, 1), yaw_rad), max_new_tokens=1)

    assert not ask(0, np.pi).cache_hit
    jittered = ask(0.01, -np.pi + 0.005)
    assert jittered.cache_hit
    assert jittered.origin == Origin.at((0, 0, 1), np.pi)
    assert not ask(0.03, np.pi).cache_hit
    assert not ask(0.03, 3.1).cache_hit
    engine.observe(frames[1])
    assert not ask(0.03, 3.1).cache_hit
    engine.clear()
    with pytest.raises(OneCanvasError) as refusal:
        ask(0.03, 3.1)
    assert refusal.value.code is Code.NO_FRAMES


def test_memory_rolls_and_frees_what_it_forgets(tiny_model):
    engine = Engine(tiny_config({"memory.policy": "rolling", "memory.max_frames": 3}), tiny_model)
    frames = box_room.lap(5, 64, 48)
    engine.observe(frames[0])
    features = weakref.ref(tiny_model.features(engine.memory.keyframes[0]))

    for frame in frames[1:]:
        engine.observe(frame)
    gc.collect()

    assert [each.stamp_ns for each in engine.memory.keyframes] == [3e9, 4e9, 5e9]
    assert features() is None
    assert engine.ask("?", max_new_tokens=1).oldest_frame_age_s == 2


@pytest.mark.parametrize("failures", [1, 2])
def test_running_out_of_memory_is_retried_once_and_fails_only_that_query(engine, failures):
    query, expected = observe_case(engine, CASE)
    left = [torch.OutOfMemoryError("CUDA out of memory")] * failures

    def check():
        if left:
            raise left.pop()

    if failures == 2:
        with pytest.raises(OneCanvasError, match=r"model\.image_size") as refusal:
            engine.answer(query, engine.memory.select(query), check)
        assert refusal.value.code is Code.OUT_OF_MEMORY

    assert engine.answer(query, engine.memory.select(query), check).text == expected["answer"]


def test_special_tokens_in_a_question_stay_text(tiny_model):
    tokenizer, prompt = tiny_model.processor.tokenizer, tiny_model.prompt
    special = tokenizer.get_added_vocab()
    question = f"Where {' '.join(special)}?"

    ids = prompt.after_canvas(question, marked=False)

    framing = ["<|vision_end|>", "<|im_end|>", "<|im_start|>"]
    assert [each for each in ids if each in special.values()] == [special[each] for each in framing]
    assert question in tokenizer.decode(ids)


def test_a_marked_point_gives_the_same_logits_as_its_pixel(engine):
    query, expected = observe_case(engine, "markers_320x240")
    engine.ask(query)
    points_m = engine.model.canvas.points_m[expected["marker_tokens"]] + 0.001

    logits = step_logits(engine, dataclasses.replace(query, marks=points_m.tolist()))[1]

    assert_within(logits, expected["step_logits"], 2e-2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Query("  "), "empty"),
        (lambda: Query("x" * 4001), "4,001 characters"),
        (lambda: Query("caf\udce9?"), "Unicode"),
        (lambda: Query("?", max_new_tokens=5000), "max_new_tokens"),
        (lambda: Query("?", Origin.at((0, np.nan, 0), 0)), "finite"),
        (lambda: Query("?", Origin.at((0, 0, 0), np.inf)), "heading"),
        (lambda: Query("?", Origin.camera("rear")), "Name one of: camera"),
        (lambda: Query("Where?", marks=[(0, 0, 0)]), "once for each mark"),
        (lambda: Query(MARK, marks=[(90, 0, 0)]), "from anything remembered"),
        (lambda: Query(MARK, marks=[PixelMark(8, 0, 0)]), "from 0 to 7"),
    ],
)
def test_invalid_queries_are_named(engine, make, message):
    observe_case(engine, CASE)

    with pytest.raises(OneCanvasError, match=message) as refusal:
        engine.ask(make())

    assert refusal.value.code is Code.INVALID_QUERY


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rgb": np.zeros((4, 4, 3))}, "uint8"),
        ({"depth_m": np.ones((4, 4), np.uint16)}, "divide millimetres"),
        ({"depth_m": 2.0}, "float metres"),
        ({"intrinsics": (0, 1, 2, 2)}, "positive focal"),
        ({"fixed_from_camera": np.diag([1.0, -1, 1, 1])}, "rigid"),
        ({"fixed_from_camera": np.eye(4) + np.eye(4, k=-3)}, "last column"),
    ],
)
def test_invalid_frames_are_named(change, message):
    with pytest.raises(OneCanvasError, match=message):
        Frame(**{**vars(box_room.lap(1, 8, 6)[0]), **change})


def test_the_grid_is_the_stock_processors_for_any_size():
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    sizes = np.random.default_rng(0).integers(30, 5000, (500, 2)).tolist()
    for height, width in [*sizes, (240, 320), (720, 1280), (250, 250), (48, 80)]:
        expected = smart_resize(height, width, 32, TokenLayout.min_pixels, TokenLayout.max_pixels)
        assert tuple(32 * each for each in TokenLayout().grid_hw(height, width, np.inf)) == expected


@pytest.mark.parametrize(
    ("size_hw", "grid_hw"),
    [((480, 640), (8, 10)), ((720, 1280), (6, 12)), ((1280, 720), (12, 6)), ((250, 250), (8, 8))],
)
def test_the_pixel_budget_keeps_the_aspect(size_hw, grid_hw):
    assert TokenLayout().grid_hw(*size_hw, 320 * 240) == grid_hw
