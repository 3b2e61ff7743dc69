"""The text tower's starting weights: random, but for three heads that start on a useful habit.

From random weights alone, such habits take more steps to emerge than an hour on a CPU allows. All
of these weights are then trained like any other.
"""

from typing import Any

import torch

from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.training.demo import vocabulary as code

_HEAD = 32
_STILL = [*range(6, 16), *range(22, 32)]  # a head's channels that positions hardly turn
_SLOW_TIME = 3, 19  # the pair that time turns by a quarter of a circle over a canvas
_ON_CANVAS = [code.ON_THING, code.ON_BUILDING]


@torch.no_grad()
def wire(layers: Any, metric: MetricEmbedding) -> None:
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
        _look_for_names(layer.self_attn)
    _tell_the_time(layers[0].self_attn)
    mixing = metric.get_parameter("mlp.2.weight")
    mixing.mul_(2)
    mixing[: code.ON_BUILDING + 1] = mixing[written] = 0


def _look_for_names(attention: Any) -> None:
    """Head 0 attends from a name to the patches that show it, and fetches their colour and time."""
    names = code.COLOUR.stop
    query, key = attention.q_proj.weight, attention.k_proj.weight
    for weight in (query, key):
        weight[:_HEAD] *= 0.1
        weight[_STILL[:names], range(names)] = 0.5
    query[_STILL[names], :names] = 0.2
    key[_STILL[names], _ON_CANVAS] = torch.tensor([0.5, 0.4])
    attention.q_norm.weight[_STILL] = attention.k_norm.weight[_STILL] = 2.2

    read = [*range(code.COLOUR.start, code.COLOUR.stop), code.TIME]
    written = [*range(code.SEEN_COLOURS.start, code.SEEN_COLOURS.stop), code.SEEN_TIME]
    rows = range(len(read))
    attention.v_proj.weight[rows] = attention.o_proj.weight[:, rows] = 0
    attention.v_proj.weight[rows, read] = attention.o_proj.weight[written, rows] = 0.7


def _tell_the_time(attention: Any) -> None:
    """Head 1 turns a patch's time, which is only a rotation, into a value.

    A patch attends to two tokens of the opening, and its time decides which of them gets more.
    """
    query, key, value = (getattr(attention, f"{each}_proj").weight[_HEAD:] for each in "qkv")
    query[:_HEAD] *= 0.02
    key[:_HEAD] *= 0.2
    query[_STILL[0], _ON_CANVAS] = 0.7
    query[_SLOW_TIME[0], _ON_CANVAS] = query[_SLOW_TIME[1], _ON_CANVAS] = 0.08
    key[_STILL[0], code.OPENING] = key[_SLOW_TIME[0], code.OPENING_SIGN] = 0.7
    key[_STILL[0], _ON_CANVAS] = -0.3
    value[0] = attention.o_proj.weight[:, _HEAD] = 0
    value[0, code.OPENING_SIGN] = attention.o_proj.weight[code.TIME, _HEAD] = 0.7
