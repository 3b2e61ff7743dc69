"""Initializes the text tower: random weights, except for three hand-set attention heads.

From random weights, these attention patterns would take more than a CPU hour to learn. The hand-set
weights are trained like any others.
"""

from typing import Any

import torch

from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.training.demo import vocabulary as code

_HEAD = 32
_UNROTATED = [*range(6, 16), *range(22, 32)]  # a head's channels that RoPE barely rotates
_SLOW_TIME = 3, 19  # the RoPE pair that time rotates by 90° over a canvas
_ON_CANVAS = [code.ON_THING, code.ON_BUILDING]


@torch.no_grad()
def init_attention(layers: Any, metric: MetricEmbedding) -> None:
    written = slice(code.SEEN_COLOURS.start, None)
    for layer in layers:
        attention = layer.self_attn
        for name, weight in layer.named_parameters():
            if weight.ndim == 2:  # large enough to matter beside the codes
                gain = 0.5 if "down_proj" in name else 0.8
                torch.nn.init.normal_(weight, std=gain * weight.shape[1] ** -0.5)
        attention.o_proj.weight[written] = layer.mlp.down_proj.weight[written] = 0
        # Attention must be able to pick a few tokens out of thousands.
        attention.q_norm.weight[:] = attention.k_norm.weight[:] = 1.5
    for layer in layers[:2]:
        _init_name_head(layer.self_attn)
    _init_time_head(layers[0].self_attn)
    mixing = metric.get_parameter("mlp.2.weight")
    mixing.mul_(2)
    mixing[: code.ON_BUILDING + 1] = mixing[written] = 0


def _init_name_head(attention: Any) -> None:
    """Head 0 attends from a name to the patches that show it, and fetches their colour and time."""
    names = code.COLOUR.stop
    query, key = attention.q_proj.weight, attention.k_proj.weight
    for weight in (query, key):
        weight[:_HEAD] *= 0.1
        weight[_UNROTATED[:names], range(names)] = 0.5
    query[_UNROTATED[names], :names] = 0.2
    key[_UNROTATED[names], _ON_CANVAS] = torch.tensor([0.5, 0.4])
    attention.q_norm.weight[_UNROTATED] = attention.k_norm.weight[_UNROTATED] = 2.2

    read = [*range(code.COLOUR.start, code.COLOUR.stop), code.TIME]
    written = [*range(code.SEEN_COLOURS.start, code.SEEN_COLOURS.stop), code.SEEN_TIME]
    rows = range(len(read))
    attention.v_proj.weight[rows] = attention.o_proj.weight[:, rows] = 0
    attention.v_proj.weight[rows, read] = attention.o_proj.weight[written, rows] = 0.7


def _init_time_head(attention: Any) -> None:
    """Head 1 turns a patch's time, which is only a RoPE rotation, into a value.

    A patch attends to two tokens at the start of the prompt, weighted by its time.
    """
    query, key, value = (getattr(attention, f"{each}_proj").weight[_HEAD:] for each in "qkv")
    query[:_HEAD] *= 0.02
    key[:_HEAD] *= 0.2
    query[_UNROTATED[0], _ON_CANVAS] = 0.7
    query[_SLOW_TIME[0], _ON_CANVAS] = query[_SLOW_TIME[1], _ON_CANVAS] = 0.08
    key[_UNROTATED[0], code.OPENING] = key[_SLOW_TIME[0], code.OPENING_SIGN] = 0.7
    key[_UNROTATED[0], _ON_CANVAS] = -0.3
    value[0] = attention.o_proj.weight[:, _HEAD] = 0
    value[0, code.OPENING_SIGN] = attention.o_proj.weight[code.TIME, _HEAD] = 0.7
