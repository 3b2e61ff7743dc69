"""The demo's Qwen3-VL before training."""

import torch
from transformers import Qwen3VLForConditionalGeneration

from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.model.random_init import make_config, make_processor
from onecanvas_ros.training.demo import vocabulary
from onecanvas_ros.training.demo.attention_init import init_attention

WIDTH = 128
_CELL_PX = 16
_PIXELS = 88 * _CELL_PX**2  # a 4:3 image is rounded down from this to 8 x 10 cells
_FREQUENCIES, _METRIC_HIDDEN = 6, 128
SETTINGS = {"depth_embed_num_freqs": _FREQUENCIES, "depth_embed_mlp_hidden": _METRIC_HIDDEN}
TEXT = {
    "hidden_size": WIDTH,
    "intermediate_size": 256,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 32,
}
VISION = {
    "hidden_size": WIDTH,
    "intermediate_size": 256,
    "depth": 4,
    "num_heads": 4,
    "patch_size": _CELL_PX,
    "spatial_merge_size": 1,
    "temporal_patch_size": 1,
    "num_position_embeddings": 100,
    "deepstack_visual_indexes": [],
}


def untrained_model() -> CanvasModel:
    tokenizer = vocabulary.make_tokenizer()
    layout = TokenLayout(cell_px=_CELL_PX, min_pixels=_CELL_PX**2, max_pixels=_PIXELS)
    text = {
        **TEXT,
        "vocab_size": len(tokenizer),
        # With this theta, time's second RoPE frequency rotates by 90° over a canvas.
        "rope_parameters": {"rope_theta": 5e9, "mrope_section": [6, 5, 5]},
    }
    config = make_config(text, VISION, tokenizer, tied=False)
    torch.manual_seed(0)
    network = Qwen3VLForConditionalGeneration._from_config(config, dtype=torch.float32)
    codes = torch.from_numpy(vocabulary.make_codes(tokenizer, WIDTH))
    network.get_input_embeddings().weight.data = codes
    network.lm_head.weight.data = codes / vocabulary.STRENGTH
    metric = MetricEmbedding(WIDTH, _FREQUENCIES, _METRIC_HIDDEN)
    metric.frequencies = torch.logspace(-0.7, 0.5, _FREQUENCIES)
    init_attention(network.model.language_model.layers, metric)
    return CanvasModel(network, make_processor(tokenizer, layout, config), metric, layout, "demo")
