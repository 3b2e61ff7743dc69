"""The metric embedding, which tells the model each token's position in metres."""

from typing import Any

import torch
from torch import Tensor, nn

_RANGE_FREQUENCIES = 8
_MIN_RANGE_M = 0.01
_INIT_STD = 0.06


def _fourier(values: Tensor, frequencies: Tensor) -> Tensor:
    """(N, K) values as (N, K * (1 + 2F)): each value, then its sines, then its cosines."""
    phases = values[..., None] * frequencies
    return torch.cat([values[..., None], phases.sin(), phases.cos()], dim=-1).flatten(1)


class MetricEmbedding(nn.Module):
    """Maps (N, 3) offsets (right, down, forward) to (N, width). It always runs in float32."""

    frequencies: Tensor
    range_frequencies: Tensor

    def __init__(
        self, width: int, frequencies: int = 16, hidden: int = 64, per_channel_gate: bool = False
    ) -> None:
        super().__init__()
        channels = 3 * (1 + 2 * frequencies) + 3 + 2 * (1 + 2 * _RANGE_FREQUENCIES)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden, bias=False), nn.GELU(), nn.Linear(hidden, width, bias=False)
        )
        for weight in self.mlp.parameters():
            nn.init.normal_(weight, std=_INIT_STD)
        self.handoff: dict[str, float] | None = None  # set once the gate has been calibrated
        self.gate = nn.Parameter(torch.ones(width if per_channel_gate else 1))
        # Loading overwrites these, since the checkpoint was trained with bfloat16 values.
        self.register_buffer("frequencies", torch.logspace(-1, 2, frequencies))
        self.register_buffer(
            "range_frequencies", torch.logspace(-1, 1, _RANGE_FREQUENCIES), persistent=False
        )

    def stored(self) -> dict[str, Any]:
        """The content of depth_embedding.pt."""
        return {
            "cartesian_fourier_mlp": {
                key: each.cpu() for key, each in self.mlp.state_dict().items()
            },
            "cartesian_fourier_freqs": self.frequencies.cpu(),
            "cartesian_fourier_gate": self.gate.detach().cpu(),
            **({"depth_handoff": self.handoff} if self.handoff else {}),
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.load_state_dict(
            {
                **{f"mlp.{key}": each for key, each in stored["cartesian_fourier_mlp"].items()},
                "frequencies": stored["cartesian_fourier_freqs"],
                "gate": stored["cartesian_fourier_gate"],
            }
        )
        self.handoff = stored.get("depth_handoff")

    def channels(self, offsets_m: Tensor) -> Tensor:
        """(N, 136) for the released model."""
        range_m = offsets_m.norm(dim=1, keepdim=True)
        # A point at the origin has no direction. Its angles are zero, so use straight ahead.
        ahead = offsets_m.new_tensor([0.0, 0.0, 1.0])
        direction = torch.where(range_m > 0, offsets_m / range_m, ahead)
        offsets_m = torch.where(range_m < _MIN_RANGE_M, direction * _MIN_RANGE_M, offsets_m)
        ranges_m = torch.stack([offsets_m.norm(dim=1), offsets_m[:, ::2].norm(dim=1)], dim=1)
        return torch.cat(
            [
                _fourier(offsets_m, self.frequencies),
                direction,
                _fourier(ranges_m, self.range_frequencies),
            ],
            dim=1,
        )

    def forward(self, offsets_m: Tensor) -> Tensor:
        return self.gate * self.mlp(self.channels(offsets_m))
