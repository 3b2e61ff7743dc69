"""The released model's computation, against values from an independent implementation."""

import numpy as np
import pytest
import torch
from support import E2E_CASES, GOLDEN, assert_within, golden_frames, observe_case, step_logits

from onecanvas_ros import Origin, Query
from onecanvas_ros.memory.canvas.placement import build_canvas, marked_token

GEOMETRY_CASES = [
    *("centroid", "depth_resolution", "invalid_depth", "invalid_pose", "near_origin"),
    *("pixel_tie_400x300", "seam", "single_frame", "situated", "tilt"),
]


def canvas_of(engine, query):
    selection = engine.memory.select(query)
    return build_canvas(selection.keyframes, selection.origin, engine.model.layout)


def assert_same_tokens(canvas, expected):
    grid_hw = canvas.keyframes[0].points_camera_m.shape[:2]
    assert grid_hw == tuple(expected["grid_hw"])
    indices = canvas.frame_index * np.prod(grid_hw) + canvas.cell_index
    np.testing.assert_array_equal(indices, expected["valid_indices"])
    assert_within(canvas.origin.position_m, expected["center"], 1e-4)


@pytest.mark.parametrize("name", GEOMETRY_CASES)
def test_geometry_and_metric_embedding(engine, name):
    case = np.load(GOLDEN / "geometry" / f"{name}.npz")
    images = [
        np.zeros((int(height), int(width), 3), np.uint8) for width, height in case["image_wh"]
    ]
    for frame in golden_frames(case, images):
        engine.memory.observe(frame)
    given = Origin.at(case["center"], float(case["heading"]))

    canvas = canvas_of(
        engine, Query("?", Origin.centroid() if case["center_is_centroid"] else given)
    )

    assert_same_tokens(canvas, case)
    assert_within(canvas.points_m, case["points_world"], 1e-4)
    assert_within(canvas.offsets_m, case["points_canvas"], 1e-4)
    assert_within(canvas.position_ids, case["position_ids"], 1e-3)
    assert engine.model.prompt.text_start(canvas) == case["text_start"]
    offsets_m = torch.from_numpy(canvas.offsets_m).float()
    assert_within(engine.model.metric.channels(offsets_m), case["channels"], 5e-3)
    assert_within(engine.model.metric(offsets_m), case["metric_embedding"], 1e-3)


@pytest.mark.parametrize("name", E2E_CASES)
def test_prompt_and_features(engine, name):
    query, expected = observe_case(engine, name)
    model, canvas = engine.model, canvas_of(engine, query)
    marks = [marked_token(canvas, mark, 0) for mark in query.marks]

    ids = [
        *model.prompt.before_canvas,
        *[model.prompt.image_id] * len(canvas),
        *model.prompt.after_canvas(query.question, bool(marks)),
    ]
    parts = model.prefix_tokens(canvas), model.question_tokens(canvas, query.question, marks)

    assert_same_tokens(canvas, expected)
    assert ids == expected["input_ids"].tolist()
    assert marks == list(expected.get("marker_tokens", []))
    assert_within(
        torch.cat([each.position_ids for each in parts], 1), expected["position_ids"], 1e-3
    )
    top_row = model.features(canvas.keyframes[0])[:, : expected["grid_hw"][1]]
    assert_within(top_row, expected["features_row0"], 1e-2)


@pytest.mark.parametrize("name", E2E_CASES)
def test_logits_and_answer_with_a_cold_and_a_warm_cache(engine, name):
    query, expected = observe_case(engine, name)

    for cache_hit in (False, True):
        answer, logits = step_logits(engine, query)

        assert answer.cache_hit == cache_hit
        assert_within(logits[0], expected["logits"], 2e-2)
        assert_within(logits, expected["step_logits"], 2e-2)
        assert logits.argmax(axis=1).tolist() == expected["generated_ids"].tolist()
        assert answer.text == expected["answer"]
        assert answer.truncated == (name != "single_camera_640x480")


def test_a_point_nearer_than_a_centimetre_moves_out_along_its_direction(tiny_model):
    channels = tiny_model.metric.channels
    near = channels(torch.tensor([[0.003, 0.0, -0.004], [0.0, 0.0, 0.0]]))
    moved = channels(torch.tensor([[0.006, 0.0, -0.008], [0.0, 0.0, 0.01]]))

    assert_within(near, moved, 1e-6)
