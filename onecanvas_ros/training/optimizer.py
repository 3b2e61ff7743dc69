"""Builds the optimizer, with a learning rate and weight decay for each parameter group."""

import re
from typing import Any

import torch
from torch import nn

from onecanvas_ros.training.config import CanvasTrainConfig, TrainConfig


class _MuonAndAdamW(torch.optim.Optimizer):
    """Muon for the first group and AdamW for the rest, since Muon takes matrices only."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        self._muon = torch.optim.Muon(groups[:1], adjust_lr_fn="match_rms_adamw")
        self._adamw = torch.optim.AdamW(groups[1:], betas=(0.9, 0.98))
        super().__init__([*self._muon.param_groups, *self._adamw.param_groups], {})

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        # Loading a checkpoint replaces the groups and the state.
        self._muon.param_groups, self._adamw.param_groups = (
            self.param_groups[:1],
            self.param_groups[1:],
        )
        for part in (self._muon, self._adamw):
            part.state = self.state
            part.step()


def make_optimizer(model: nn.Module, recipe: TrainConfig) -> torch.optim.Optimizer:
    matrices, metric, others = [], [], []
    for name, weight in model.named_parameters():
        if not weight.requires_grad:
            continue
        if "metric." in name:
            metric.append(weight)
        elif weight.ndim == 2 and not re.search("embed|probes|lm_head", name):
            matrices.append(weight)
        else:
            others.append(weight)
    groups = [
        {"params": weights, "lr": recipe.rate * factor, "weight_decay": decay}
        for weights, factor, decay in (
            (matrices, 1, recipe.weight_decay),
            (
                metric,
                recipe.embedding_rate_factor if isinstance(recipe, CanvasTrainConfig) else 1,
                recipe.weight_decay,
            ),
            (others, 1, 0.0),
        )
        if weights
    ]
    return _MuonAndAdamW(groups) if recipe.optimizer == "muon" else torch.optim.AdamW(groups)
