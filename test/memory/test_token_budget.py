import dataclasses

import numpy as np
import pytest
from scipy.spatial import KDTree
from support import assert_within, observe_case, step_logits, tiny_config

from onecanvas_ros import Engine, Origin
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.memory.canvas.placement import build_canvas
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.sim import box_room

ORIGIN = Origin.at((0.5, 0, 1), 0.3)


@pytest.fixture(scope="module")
def lap():
    return tuple(
        make_keyframe(each, TokenLayout(), 320 * 240) for each in box_room.lap(32, 320, 240)
    )


@pytest.mark.parametrize("budget", [1, 300, 1280, 2559])
def test_a_budget_keeps_that_many_tokens_unchanged_and_in_order(lap, budget):
    whole, thin = (build_canvas(lap, ORIGIN, TokenLayout(), each) for each in (0, budget))

    kept = 80 * thin.frame_index + thin.cell_index
    assert (len(whole), len(thin)) == (2560, budget)
    assert (np.diff(kept) > 0).all()
    assert_within(thin.position_ids, whole.position_ids[:, kept], 1e-5)


def test_it_leaves_smaller_holes_than_dropping_at_random(lap):
    thin = build_canvas(lap, ORIGIN, TokenLayout(), 640)
    all_m = thin.whole.points_m
    drawn_m = np.random.default_rng(0).permutation(all_m)[:640]

    holes_m, random_holes_m = (KDTree(m).query(all_m)[0].max() for m in (thin.points_m, drawn_m))

    assert holes_m < random_holes_m


def test_of_repeated_sightings_the_newest_measured_one_stays(lap):
    again = dataclasses.replace(lap[0])
    keyframes = lap[0], lap[16], again, dataclasses.replace(again, estimated=True)

    thin = build_canvas(keyframes, ORIGIN, TokenLayout(), 160)

    assert np.bincount(thin.frame_index).tolist() == [0, 80, 80]


def test_a_mark_keeps_its_token_though_the_budget_dropped_it(engine, tiny_model):
    query, expected = observe_case(engine, "markers_320x240")
    marks = expected["marker_tokens"].tolist()
    step_logits(engine, query)
    marked = tiny_model.question_tokens(tiny_model.canvas, query.question, marks).embeddings
    tiny_model.drop_cache()
    thin = Engine(tiny_config({"memory.max_tokens": 5}), tiny_model, engine.memory)

    assert thin.ask(query).canvas_tokens == 5
    assert_within(
        tiny_model.question_tokens(tiny_model.canvas, query.question, marks).embeddings, marked, 0
    )
