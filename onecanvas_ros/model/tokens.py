"""The decoder's input."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tokens:
    """L input tokens.

    Attributes:
        embeddings: (L, width).
        position_ids: (3, L) float32.
        deepstack: (D, L, width), added after each of the first D layers; zero for text.
    """

    embeddings: Tensor
    position_ids: Tensor
    deepstack: Tensor

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, rows: slice) -> "Tokens":
        return Tokens(self.embeddings[rows], self.position_ids[:, rows], self.deepstack[:, rows])

    def then(self, *others: "Tokens") -> "Tokens":
        parts = self, *others
        return Tokens(
            torch.cat([each.embeddings for each in parts]),
            torch.cat([each.position_ids for each in parts], dim=1),
            torch.cat([each.deepstack for each in parts], dim=1),
        )


def text_tokens(network: Any, ids: list[int], positions: int | list[int]) -> Tokens:
    """Embed text. `positions` lists every token's position, or gives the first one."""
    embed = network.model.language_model.embed_tokens
    if isinstance(positions, int):
        positions = list(range(positions, positions + len(ids)))
    both = torch.tensor([ids, positions], device=embed.weight.device)
    embeddings = embed(both[0])
    depth = len(network.config.vision_config.deepstack_visual_indexes)
    return Tokens(
        embeddings, both[1].float().expand(3, -1), embeddings.new_zeros((depth, *embeddings.shape))
    )
