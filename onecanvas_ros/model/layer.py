"""One Qwen3-VL decoder layer, as the two halves on either side of its attention."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, silu
from transformers.models.qwen3_vl.modeling_qwen3_vl import rotate_half

from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.model.quantization import Plain, matrix


class Layer(nn.Module):
    """Made from transformers' layer, with the projections that share an input joined.

    That layer goes on working, on the same memory, if the weights stay plain. Otherwise it loses
    its matrices, unless asked to `keep` them.
    """

    def __init__(self, stock: Any, like: Tensor, quantization: str, keep: bool) -> None:
        super().__init__()

        def joined(*parts: nn.Linear) -> nn.Module:
            if any(each.bias is not None for each in parts):
                raise CheckpointError("The model's attention has biases.", "Use a Qwen3-VL.")
            made = matrix(torch.cat([each.weight.data.to(like) for each in parts]), quantization)
            if isinstance(made, Plain):
                shares = made.weight.data.split([each.out_features for each in parts])
                for each, share in zip(parts, shares, strict=True):
                    each.weight.data = share
            elif not keep:
                for each in parts:
                    del each.weight
            return made

        attention, mlp = stock.self_attn, stock.mlp
        self.qkv_proj = joined(attention.q_proj, attention.k_proj, attention.v_proj)
        self.o_proj = joined(attention.o_proj)
        self.gate_up_proj = joined(mlp.gate_proj, mlp.up_proj)
        self.down_proj = joined(mlp.down_proj)
        self.first_gain = stock.input_layernorm.to(like).weight
        self.second_gain = stock.post_attention_layernorm.to(like).weight
        self.query_gain = attention.q_norm.to(like).weight
        self.key_gain = attention.k_norm.to(like).weight
        self._epsilon = stock.input_layernorm.variance_epsilon
        config = attention.config
        self._heads = config.num_attention_heads, *[config.num_key_value_heads] * 2

    def _normed(self, rows: Tensor, gain: Tensor) -> Tensor:
        return rms_norm(rows, gain.shape, gain, self._epsilon)

    def pre_attention(self, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        """From (L, width) and (L, 1, d): the (L, heads, d) query, and (L, 2, key heads, d)."""
        projected = self.qkv_proj(self._normed(hidden, self.first_gain))
        query, keys, values = projected.unflatten(1, (sum(self._heads), -1)).split(self._heads, 1)
        query, keys = self._normed(query, self.query_gain), self._normed(keys, self.key_gain)
        query, keys = (each * cos + rotate_half(each) * sin for each in (query, keys))
        return query, torch.stack([keys, values], dim=1)

    def post_attention(self, hidden: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + self.o_proj(attended)
        gate, up = self.gate_up_proj(self._normed(hidden, self.second_gain)).chunk(2, dim=1)
        return hidden + self.down_proj(silu(gate).mul_(up))
