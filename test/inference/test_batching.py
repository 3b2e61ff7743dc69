import dataclasses

import numpy as np
import pytest
import torch
from support import assert_within, observe_case, recorded_logits, step_logits

from onecanvas_ros import OneCanvasError, Origin, PixelMark, Query
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.request import Request, RequestQueue

CASE = "situated_320x240"


def varied(query):
    """Of different lengths and limits, one with a mark, and one that needs two passes."""
    return [
        dataclasses.replace(query, max_new_tokens=6),
        Query("Where?", query.origin, max_new_tokens=2),
        Query(f"What is {MARK}?", query.origin, [PixelMark(2, 100, 100)], max_new_tokens=4),
        Query("How far is it? " * 40, query.origin, max_new_tokens=5),
    ]


def requests_for(engine, queries):
    return [Request(each, engine.memory.select(each)) for each in queries]


def test_a_batch_gives_each_question_its_own_logits_in_shared_passes(engine):
    queries = varied(observe_case(engine, CASE)[0])
    alone = [step_logits(engine, each) for each in queries]

    with recorded_logits(engine.model) as steps:
        answers = engine.ask_many(queries)

    assert [each.text for each in answers] == [answer.text for answer, _ in alone]
    assert len(steps) == max(len(logits) for _, logits in alone)
    for step, together in enumerate(steps):
        expected = [logits[step] for _, logits in alone if step < len(logits)]
        assert_within(together, np.array(expected), 1e-3)


def test_one_that_joins_late_is_answered_as_if_alone(engine):
    first, late, *_ = varied(observe_case(engine, CASE)[0])
    expected = [engine.ask(each).text for each in (first, late)]
    queue, steps = RequestQueue(), []

    def submit_late(stage, text):
        steps.append(stage)
        if len(steps) == 3:
            queue.submit(requests[1])

    requests = [Request(first, engine.memory.select(first), on_progress=submit_late)]
    requests += requests_for(engine, [late])
    queue.submit(requests[0])
    engine.serve(queue)

    assert [each.result(0).text for each in requests] == expected


def test_each_origin_is_prefilled_once_and_the_order_is_kept(engine):
    query, _ = observe_case(engine, CASE)
    origins = [query.origin, Origin.at((3, 1, 1), 0.4)] * 2
    queries = [Query(f"Number {n}?", each, max_new_tokens=3) for n, each in enumerate(origins)]

    answers = engine.ask_many(queries)

    assert [each.cache_hit for each in answers] == [False, False, True, True]
    assert [each.origin for each in answers] == origins
    assert [each.text for each in answers] == [engine.ask(each).text for each in queries]


def test_a_refusal_or_a_cancel_leaves_the_rest_of_its_batch_alone(engine):
    query, expected = observe_case(engine, CASE)
    astray = Query(MARK, query.origin, [(90, 0, 0)])
    refused, sound = requests_for(engine, [astray, query])

    def cancel(stage, text):
        if len(text) == 2:
            canceled.cancel()

    canceled = Request(query, engine.memory.select(query), on_progress=cancel)
    engine.serve(RequestQueue([canceled, refused, sound]))

    assert canceled.future.exception(0).partial_text == expected["answer"][:2]
    assert refused.future.exception(0).code is Code.INVALID_QUERY
    assert sound.result().text == expected["answer"]


def test_a_batch_too_large_for_memory_is_answered_singly(engine, monkeypatch):
    query, expected = observe_case(engine, CASE)
    logits = engine.model.decoder.logits

    def cramped(states):
        if len(states) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return logits(states)

    monkeypatch.setattr(engine.model.decoder, "logits", cramped)

    assert [each.text for each in engine.ask_many([query] * 3)] == [expected["answer"]] * 3


def test_a_batch_ends_however_many_are_waiting(engine):
    query = Query("Where?", observe_case(engine, CASE)[0].origin, max_new_tokens=2)
    requests = requests_for(engine, [query] * 1000)

    engine.serve(queue := RequestQueue(requests))

    joined = [each for each in requests if each.done]
    assert len(joined) > 15 and queue.waiting and not queue.running
    assert {each.result().text for each in joined} == {engine.ask(query).text}


@pytest.mark.parametrize("whole", [False, True])
def test_a_prepared_origin_makes_the_first_question_a_follow_up(engine, whole):
    query, expected = observe_case(engine, CASE)

    engine.prepare(query if whole else query.origin)
    answer = engine.ask(query)

    assert (answer.cache_hit, answer.text) == (True, expected["answer"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Where?"], "Give a list"),
        ([["Where?", "", "Why?"]], "Question 2 of 3: The question is empty"),
        ([["Where?"], (0, 0, 1)], "origin is a tuple"),
    ],
)
def test_what_is_wrong_with_several_questions_is_named(engine, arguments, message):
    with pytest.raises(OneCanvasError, match=message):
        engine.ask_many(*arguments)
