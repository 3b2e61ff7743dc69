"""`Layer`'s arithmetic for a single token in int8 on a CPU, with NumPy between the products.

On one row, the overhead of PyTorch's small operations takes a third of a token's time.
"""

import numpy as np
import torch
from torch import Tensor

from onecanvas_ros.model.layer import Layer


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


def _normed(layer: Layer, rows: np.ndarray, weight: Tensor) -> np.ndarray:
    squares = (rows * rows).sum(axis=-1, keepdims=True) / rows.shape[-1]
    return rows / np.sqrt(squares + layer.epsilon) * _array(weight)


def pre_attention(layer: Layer, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    heads, kv_heads, _ = layer.heads
    projected = layer.qkv_proj.one_row(_normed(layer, _array(hidden), layer.input_norm_weight))
    projected = projected.reshape(1, sum(layer.heads), -1)
    query, keys, both = (
        projected[:, :heads],
        projected[:, heads:-kv_heads],
        projected[:, :-kv_heads],
    )
    query[:] = _normed(layer, query, layer.q_norm_weight)
    keys[:] = _normed(layer, keys, layer.k_norm_weight)
    half = both.shape[2] // 2
    turned = np.concatenate([-both[..., half:], both[..., :half]], axis=2)
    both[:] = both * _array(cos) + turned * _array(sin)
    entries = projected[:, heads:].reshape(1, 2, kv_heads, -1)
    return torch.from_numpy(query), torch.from_numpy(entries).to(hidden.dtype)


def post_attention(layer: Layer, hidden: Tensor, attended: Tensor) -> Tensor:
    row = _array(hidden) + layer.o_proj.one_row(_array(attended))
    gate, up = layer.gate_up_proj.one_row(_normed(layer, row, layer.mlp_norm_weight)).reshape(2, -1)
    silu = gate * (0.5 + 0.5 * np.tanh(0.5 * gate))  # tanh cannot overflow, as exp would
    return torch.from_numpy(row + layer.down_proj.one_row(silu * up)).to(hidden.dtype)
