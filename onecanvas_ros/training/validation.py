"""Validation during training: loss and greedy-answer scores."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import mean
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object, send_to_device
from scipy.optimize import linear_sum_assignment

from onecanvas_ros.evaluation.metrics import score_answer
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.training.packing import Exchange, Pack, collate
from onecanvas_ros.training.trainer import Samples

_BOX_IOU = 0.25


def validate(
    model: Any,
    accelerator: Any,
    packs: Sequence[Pack] | Samples,
    prompt: Prompt,
    score: Callable[[str, Exchange], float],
) -> dict[str, float]:
    """The loss, and the scores from 0 to 100 of each type and of all questions."""
    results, losses = [], []
    # Every process makes the same number of passes, as sharded weights require.
    for first in range(0, len(packs), accelerator.num_processes):
        index = first + accelerator.process_index
        pack = packs[min(index, len(packs) - 1)]
        loss, answers = _greedy(model, accelerator, pack, prompt)
        if index < len(packs):
            losses.append(loss)
            for answer, exchange in zip(answers, pack.exchanges, strict=True):
                results.append((exchange.type, 100 * score(answer, exchange)))
    by_type = defaultdict(list)
    for kind, value in sorted(gather_object(results)):
        by_type[kind].append(value)
    return {
        "loss": mean(gather_object(losses)),
        "score": mean(value for values in by_type.values() for value in values),
        **{kind: mean(values) for kind, values in by_type.items()},
    }


def _greedy(model: Any, accelerator: Any, pack: Pack, prompt: Prompt) -> tuple[float, list[str]]:
    """The loss, and the greedy answers, each at most one token longer than the true one.

    This is Jacobi decoding with the true answer as the first draft: each forward pass replaces the
    draft with the model's next-token predictions. It converges to the greedy answer from any draft,
    usually in two passes.
    """
    batch = send_to_device(collate([pack], prompt), accelerator.device)
    sizes = [len(prompt.answer(each.answer)) for each in pack.exchanges]
    fed = torch.ones(sum(sizes), dtype=torch.bool, device=accelerator.device)
    fed[np.cumsum(sizes) - 1] = False  # an answer's last token is never an input
    draft_rows = batch["answer_rows"][fed] + 1
    losses = []
    for _ in range(max(accelerator.gather(torch.tensor([max(sizes)], device=fed.device)))):
        output = model(**batch)
        losses.append(float(output["loss"]))
        predicted = output["logits"].argmax(dim=1)
        draft = torch.where(predicted == prompt.image_id, min(prompt.stop_ids), predicted)[fed]
        if not accelerator.reduce((batch["input_ids"][draft_rows] != draft).sum()):
            break
        batch["input_ids"][draft_rows] = draft
    answers = []
    for ids in (each.tolist() for each in predicted.split(sizes)):
        end = next((at for at, each in enumerate(ids) if each in prompt.stop_ids), len(ids))
        answers.append(prompt.text(ids[:end]))
    return losses[0], answers


def score_exchange(prediction: str, exchange: Exchange) -> float:
    """As `onecanvas eval` scores users' questions."""
    return score_answer(prediction, exchange.answer, exchange.question)


def box_f1(prediction: str, truth: str) -> float:
    """F1 of two `bbox_3d` lists, matched one to one at an IoU of 0.25."""
    try:
        predicted, true = (
            np.array([box["bbox_3d"] for box in json.loads(each.replace(" ", ""))], float)
            for each in (prediction, truth)
        )
        predicted = predicted.reshape(len(predicted), 1, 6)
    except (KeyError, TypeError, ValueError):
        return 0.0
    high = np.minimum(*(each[..., :3] + each[..., 3:] / 2 for each in (predicted, true)))
    low = np.maximum(*(each[..., :3] - each[..., 3:] / 2 for each in (predicted, true)))
    shared = (high - low).clip(0).prod(axis=-1)
    union = predicted[..., 3:].prod(axis=-1) + true[:, 3:].prod(axis=-1) - shared
    hits = (shared > 0) & (shared >= _BOX_IOU * union)
    return float(2 * hits[linear_sum_assignment(hits, maximize=True)].sum() / sum(hits.shape))
