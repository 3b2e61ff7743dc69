"""`Layer`'s arithmetic for a single token in int8 on a CPU, with NumPy between the products.

On one row, the overhead of PyTorch's small operations takes a fifth of a token's time.
"""

import numpy as np
import torch
from torch import Tensor

from onecanvas_ros.model.layer import Layer


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor if tensor.dtype is torch.float32 else tensor.float()).numpy()


class OneRowLayer:
    """Shares the matrices of its `Layer`, and takes the same arguments."""

    def __init__(self, layer: Layer) -> None:
        self._qkv, self._o = layer.qkv_proj.one_row, layer.o_proj.one_row
        self._gate_up, self._down = layer.gate_up_proj.one_row, layer.down_proj.one_row
        self._input_norm = _array(layer.input_norm_weight.data)
        self._mlp_norm = _array(layer.mlp_norm_weight.data)
        self._heads, self._kv_heads, _ = layer.heads
        both = _array(torch.stack([layer.q_norm_weight.data, layer.k_norm_weight.data]))
        self._qk_norm, self._epsilon = both.repeat(layer.heads[:2], axis=0), layer.epsilon

    def _normed(self, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
        squares = np.add.reduce(rows * rows, axis=1, keepdims=True) / rows.shape[1]
        return rows / np.sqrt(squares + self._epsilon) * weight

    def pre_attention(self, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        heads, width = self._qk_norm.shape  # of the query and the keys together
        projected = self._qkv(self._normed(_array(hidden), self._input_norm)).reshape(-1, width)
        both = self._normed(projected[:heads], self._qk_norm)
        turned = np.concatenate([-both[:, width // 2 :], both[:, : width // 2]], axis=1)
        projected[:heads] = both * _array(cos)[0] + turned * _array(sin)[0]
        query = torch.from_numpy(projected[None, : self._heads])
        entries = torch.from_numpy(projected[self._heads :].reshape(1, 2, self._kv_heads, width))
        return query, entries.to(hidden.dtype)

    def post_attention(self, hidden: Tensor, attended: Tensor) -> Tensor:
        row = _array(hidden) + self._o(_array(attended))
        gate, up = self._gate_up(self._normed(row, self._mlp_norm)).reshape(2, -1)
        silu = gate * (0.5 + 0.5 * np.tanh(0.5 * gate))  # tanh cannot overflow, as exp would
        return torch.from_numpy(row + self._down(silu * up)).to(hidden.dtype)
