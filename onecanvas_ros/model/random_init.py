"""Qwen3-VL with random weights at the released sizes, since speed depends on shape alone."""

from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    PreTrainedTokenizerFast,
    Qwen2VLImageProcessor,
    Qwen3VLConfig,
    Qwen3VLForConditionalGeneration,
    Qwen3VLProcessor,
    Qwen3VLVideoProcessor,
)

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.loading import choose_device, choose_dtype
from onecanvas_ros.model.memory_check import require_free_memory
from onecanvas_ros.model.metric_embedding import MetricEmbedding

_TEXT_KEYS = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
_VISION_KEYS = "hidden_size", "intermediate_size", "depth", "deepstack_visual_indexes"
_SHAPES = {
    "8b": ((4096, 12288, 36, 32), (1152, 4304, 27, [8, 16, 24]), 151_936),
    "2b": ((2048, 6144, 28, 16), (1024, 4096, 24, [5, 11, 17]), 151_936),
    "small": ((256, 768, 4, 8), (128, 512, 4, [0, 1, 2]), 4096),
}
_MARKERS = "endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"
SPECIAL_TOKENS = [f"<|{name}|>" for name in _MARKERS]
_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}{{ '\n' }}"
    "{% if turn.content is string %}{{ turn.content }}{% else %}{% for part in turn.content %}"
    "{{ part.text or '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %}"
)


def random_model(shape: str, settings: ModelConfig, questions: Iterable[str]) -> CanvasModel:
    """Its tokenizer spends one token on each word of `questions`, as the real one would."""
    pieces = ByteLevelBPETokenizer()
    texts = ["user\n", "assistant\n", *questions]
    pieces.train_from_iterator(texts, 1000, 1, show_progress=False, special_tokens=SPECIAL_TOKENS)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, pad_token=SPECIAL_TOKENS[0]
    )
    text, vision, vocabulary = _SHAPES[shape]
    config = make_config(
        {
            **dict(zip(_TEXT_KEYS, text, strict=True)),
            "num_key_value_heads": 8,
            "head_dim": 128,
            "vocab_size": vocabulary,
            "rope_parameters": {"rope_theta": 5e6, "mrope_section": [24, 20, 20]},
        },
        {**dict(zip(_VISION_KEYS, vision, strict=True)), "num_heads": 16},
        tokenizer,
        tied=shape != "8b",
    )
    device = choose_device(settings.device)
    dtype = choose_dtype(settings.dtype, device)
    require_free_memory(config, dtype, device)
    torch.manual_seed(0)
    with device:
        network = Qwen3VLForConditionalGeneration._from_config(config, dtype=dtype)
    metric = MetricEmbedding(text[0]).requires_grad_(False)
    layout = TokenLayout()
    processor = make_processor(tokenizer, layout, config)
    return CanvasModel(network.eval(), processor, metric, layout, f"random {shape}")


def make_config(text: dict[str, Any], vision: dict[str, Any], tokenizer: Any, tied: bool) -> Any:
    token_id = tokenizer.get_vocab()
    rope = {"rope_type": "default", "mrope_interleaved": True, **text["rope_parameters"]}
    return Qwen3VLConfig(
        text_config={**text, "rope_parameters": rope},
        vision_config={**vision, "out_hidden_size": text["hidden_size"]},
        tie_word_embeddings=tied,
        image_token_id=token_id["<|image_pad|>"],
        video_token_id=token_id["<|video_pad|>"],
        vision_start_token_id=token_id["<|vision_start|>"],
        vision_end_token_id=token_id["<|vision_end|>"],
    )


def make_processor(tokenizer: Any, layout: TokenLayout, config: Any) -> Any:
    images = Qwen2VLImageProcessor(
        patch_size=config.vision_config.patch_size,
        merge_size=config.vision_config.spatial_merge_size,
        temporal_patch_size=config.vision_config.temporal_patch_size,
        size={"shortest_edge": layout.min_pixels, "longest_edge": layout.max_pixels},
        image_mean=[0.5] * 3,
        image_std=[0.5] * 3,
    )
    return Qwen3VLProcessor(images, tokenizer, Qwen3VLVideoProcessor(), chat_template=_TEMPLATE)
