"""One Qwen3-VL decoder layer, as the two halves on either side of its attention."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, silu
from transformers.models.qwen3_vl.modeling_qwen3_vl import rotate_half

from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.model.quantization import Plain, matrix


class Layer(nn.Module):
    """Wraps a transformers layer, with the QKV and the gate/up projections fused.

    The original layer shares unquantized, unpacked weights and stays usable. Otherwise its weights
    are freed, unless `keep` is set.
    """

    def __init__(self, stock: Any, like: Tensor, quantization: str, keep: bool) -> None:
        super().__init__()

        def fuse(*parts: nn.Linear) -> Any:
            if any(each.bias is not None for each in parts):
                raise CheckpointError("The model's attention has biases.", "Use a Qwen3-VL.")
            made = matrix(torch.cat([each.weight.data.to(like) for each in parts]), quantization)
            if isinstance(made, Plain):
                slices = made.weight.data.split([each.out_features for each in parts])
                for each, view in zip(parts, slices, strict=True):
                    each.weight.data = view
            elif not keep:
                for each in parts:
                    del each.weight
            return made

        attention, mlp = stock.self_attn, stock.mlp
        self.qkv_proj = fuse(attention.q_proj, attention.k_proj, attention.v_proj)
        self.o_proj = fuse(attention.o_proj)
        self.gate_up_proj = fuse(mlp.gate_proj, mlp.up_proj)
        self.down_proj = fuse(mlp.down_proj)
        self.input_norm_weight = stock.input_layernorm.to(like).weight
        self.mlp_norm_weight = stock.post_attention_layernorm.to(like).weight
        self.q_norm_weight = attention.q_norm.to(like).weight
        self.k_norm_weight = attention.k_norm.to(like).weight
        self.epsilon = stock.input_layernorm.variance_epsilon
        config = attention.config
        self.heads = config.num_attention_heads, *[config.num_key_value_heads] * 2

    def _normed(self, rows: Tensor, weight: Tensor) -> Tensor:
        return rms_norm(rows, weight.shape, weight, self.epsilon)

    def pre_attention(self, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        """From (L, width) and (L, 1, d): the (L, heads, d) query, and (L, 2, KV heads, d)."""
        projected = self.qkv_proj(self._normed(hidden, self.input_norm_weight))
        query, keys, values = projected.unflatten(1, (sum(self.heads), -1)).split(self.heads, 1)
        query = self._normed(query, self.q_norm_weight)
        keys = self._normed(keys, self.k_norm_weight)
        query, keys = (each * cos + rotate_half(each) * sin for each in (query, keys))
        return query, torch.stack([keys, values], dim=1)

    def post_attention(self, hidden: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + self.o_proj(attended)
        gate, up = self.gate_up_proj(self._normed(hidden, self.mlp_norm_weight)).chunk(2, dim=1)
        return hidden + self.down_proj(silu(gate).mul_(up))
