"""Sequence packing: canvases, each followed by several questions, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onecanvas_ros.memory.canvas.placement import Placement
from onecanvas_ros.model.prompt import Prompt


@dataclass(frozen=True)
class Exchange:
    """A question and its answer. `marks` are the canvas tokens that its marks copy."""

    question: str
    answer: str
    type: str
    marks: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Pack:
    """One canvas of N tokens, and questions that share its prefill but do not see each other.

    Attributes:
        features: (1 + D, N, width).
        blank: tokens that show no features on the canvas, although a mark copies them.
        weights: (N,) how many tokens each stands for, on a canvas that was thinned out.
    """

    placement: Placement
    features: Tensor
    exchanges: Sequence[Exchange]
    blank: Sequence[int] = ()
    weights: np.ndarray | None = None


def collate(packs: Sequence[Pack], prompt: Prompt) -> dict[str, Any]:
    """The arguments of `TrainModel.forward`."""
    ids: list[int] = []
    labels: list[int] = []
    answer_rows: list[int] = []
    positions, features, offsets_m, lengths = [], [], [], []

    def add_text(tokens: list[int], first_position: int) -> None:
        ids.extend(tokens)
        positions.append(np.tile(np.arange(len(tokens)) + first_position, (3, 1)))

    for pack in packs:
        canvas = pack.placement
        add_text(prompt.before_canvas, 0)
        ids += [prompt.image_id] * len(canvas)
        positions.append(canvas.position_ids)
        lengths.append([len(prompt.before_canvas) + len(canvas)])
        start = prompt.text_start(canvas)
        for exchange in pack.exchanges:
            answer = prompt.answer(exchange.answer)
            text = prompt.after_canvas(exchange.question, bool(exchange.marks)) + answer[:-1]
            add_text(text, start)
            lengths[-1].append(len(text))
            answer_rows += range(len(ids) - len(answer), len(ids))
            labels += answer
        tokens = np.array([*range(len(canvas)), *(at for e in pack.exchanges for at in e.marks)])
        features.append(pack.features[:, torch.from_numpy(tokens)])
        features[-1][:, list(pack.blank)] = 0
        offsets_m.append(canvas.offsets_m[tokens])

    before = len(prompt.before_canvas), 0
    return {
        "input_ids": torch.tensor(ids),
        "position_ids": torch.from_numpy(np.concatenate(positions, axis=1)).float(),
        "features": torch.cat(features, dim=1),
        "offsets_m": torch.from_numpy(np.concatenate(offsets_m)).float(),
        "lengths": lengths,
        "log_weights": [
            None if each.weights is None else torch.from_numpy(np.pad(np.log(each.weights), before))
            for each in packs
        ],
        "answer_rows": torch.tensor(answer_rows),
        "labels": torch.tensor(labels),
    }
