"""Replaces stage 1's fixed norm ratio (pinning) with an equivalent scale on the gate."""

import torch
from torch import Tensor

from onecanvas_ros.model.metric_embedding import MetricEmbedding

_PROBES, _NEAR_M, _FAR_M = 20_000, 0.3, 6.0


@torch.no_grad()
def mean_norm(metric: MetricEmbedding) -> float:
    """The embedding's mean norm over random points at indoor ranges."""
    generator = torch.Generator().manual_seed(0)
    directions = torch.nn.functional.normalize(torch.randn(_PROBES, 3, generator=generator))
    ranges_m = _NEAR_M + (_FAR_M - _NEAR_M) * torch.rand(_PROBES, 1, generator=generator)
    return float(metric((directions * ranges_m).to(metric.gate.device)).norm(dim=1).mean())


def hand_off(metric: MetricEmbedding, ratio: float, features: Tensor) -> None:
    """`features` is (1 + D, N, width) of real patches: their norm is 20.3 for the 8B tower."""
    feature_norm = float(features[0].float().norm(dim=1).mean())
    scale = ratio * feature_norm / mean_norm(metric)
    metric.gate.data *= scale
    metric.handoff = {"gate_scale": scale, "ratio": ratio, "feature_norm": feature_norm}
