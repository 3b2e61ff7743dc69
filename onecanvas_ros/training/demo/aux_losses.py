"""Auxiliary losses for pretraining the text tower, on intermediate facts.

Appearance order and counting need several attention steps, and no step lowers the loss until all
work. So linear probes, discarded afterwards, supervise each step in the middle layers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.sim.questions import plural
from onecanvas_ros.sim.world import COLOURS, KINDS, World
from onecanvas_ros.training.packing import Pack, collate
from onecanvas_ros.training.train_model import TrainModel

# The columns of facts. A patch: its time, its bearing, and whether it is in the robot's room. A
# name: the same, with its first time. A plural: how many are in the room, and of which colours.
_TIME, _AHEAD, _RIGHT, _HERE, _FIRST_TIME, _NAME_AHEAD, _NAME_RIGHT, _NAME_HERE, _COUNT = range(9)
_COLOURS = _COUNT + 1
_COLUMNS = _COLOURS + len(COLOURS)
_LAYERS = [0, 0, 0, 1, *[2] * (_COLUMNS - 4)]  # after which each is probed
_WEIGHTS = [0.3, 0.2, 0.2, 0.2, 0.5, 0.2, 0.2, 0.3, 0.3, *[0.2] * len(COLOURS)]
_IS_BINARY = [at in (_HERE, _NAME_HERE) or at >= _COLOURS for at in range(_COLUMNS)]


@dataclass(frozen=True, eq=False)
class AuxPack(Pack):
    """Probe targets for each patch and for some words; NaN where a column does not apply."""

    patch_facts: np.ndarray = field(kw_only=True)
    word_facts: dict[str, np.ndarray] = field(kw_only=True)


def with_aux_targets(pack: Pack, world: World, things: np.ndarray) -> AuxPack:
    """Add probe targets to a pack. `things` has each token's object index, or -1."""
    room = world.room_at(np.array(pack.placement.origin.position_m))
    assert room is not None
    times = (pack.placement.position_ids[0] - 50) / 25
    patches = np.full((len(times), _COLUMNS), np.nan)
    patches[:, _TIME] = times
    patches[:, _HERE] = world.rooms[room].holds(pack.placement.points_m, 0.03)
    bearings = pack.placement.longitude_rad
    patches[:, _AHEAD], patches[:, _RIGHT] = np.cos(bearings), np.sin(bearings)
    words = {}
    for kind in KINDS:
        here = [each.colour for each in world.things if (each.kind, each.room) == (kind, room)]
        facts = words[plural(kind)] = np.full(_COLUMNS, np.nan)
        facts[_COUNT], facts[_COLOURS:] = len(here) - 2, [each in here for each in COLOURS]
    for index in np.unique(things[things >= 0]):
        thing = world.things[index]
        facts = words.setdefault(thing.name, np.full(_COLUMNS, np.nan))
        facts[_FIRST_TIME] = np.fmin(facts[_FIRST_TIME], times[things == index].min())
        facts[_NAME_HERE] = np.fmax(facts[_NAME_HERE], thing.room == room)
        if thing.room == room:
            facts[[_NAME_AHEAD, _NAME_RIGHT]] = patches[things == index, _AHEAD:_HERE].mean(axis=0)
    return AuxPack(**vars(pack), patch_facts=patches, word_facts=words)


def collate_aux(packs: Sequence[AuxPack], prompt: Prompt) -> dict[str, Any]:
    batch = collate(packs, prompt)
    ids = batch["input_ids"].numpy()
    facts = np.full((len(ids), _COLUMNS), np.nan, np.float32)
    facts[ids == prompt.image_id] = np.concatenate([each.patch_facts for each in packs])
    owner = np.repeat(np.arange(len(packs)), [sum(each) for each in batch["lengths"]])
    for at, pack in enumerate(packs):
        for word, row in pack.word_facts.items():
            facts[(owner == at) & (ids == prompt.answer(word)[0])] = row
    return {**batch, "facts": torch.from_numpy(facts)}


class AuxLossModel(TrainModel):
    def __init__(self, model: CanvasModel) -> None:
        super().__init__(model)
        self.probes = nn.Linear(self.text_config.hidden_size, _COLUMNS)
        self._outputs: list[Tensor] = []
        for layer in model.network.model.language_model.layers[: max(_LAYERS) + 1]:
            layer.register_forward_hook(lambda _, __, output: self._outputs.append(output[0]))

    def forward(self, facts: Tensor | None = None, **batch: Any) -> dict[str, Tensor]:  # type: ignore[override]
        self._outputs.clear()
        output = super().forward(**batch)
        if facts is None:
            return output
        hidden = nn.functional.rms_norm(torch.stack(self._outputs), [self.probes.in_features])
        predicted = self.probes(hidden).float()[_LAYERS, :, range(_COLUMNS)].T
        known, facts = facts.isfinite(), facts.nan_to_num()
        errors = torch.where(
            torch.tensor(_IS_BINARY),
            nn.functional.binary_cross_entropy_with_logits(predicted, facts, reduction="none"),
            nn.functional.smooth_l1_loss(predicted, facts, reduction="none", beta=0.1),
        )
        means = (errors * known).sum(dim=0) / known.sum(dim=0).clamp(min=1)
        share = len(batch["labels"]) / batch["num_items_in_batch"]  # this micro-batch's fraction
        return {**output, "loss": output["loss"] + share * (means * torch.tensor(_WEIGHTS)).sum()}
