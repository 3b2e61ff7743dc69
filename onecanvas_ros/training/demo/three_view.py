"""The demo-views checkpoint: a tiny Qwen3-VL that learns the three stages from random weights."""

import logging
import math
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3VLForConditionalGeneration
from transformers.utils.logging import disable_progress_bar

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.datasets import orthomind
from onecanvas_ros.model.checkpoint import VIEWS_SETTINGS
from onecanvas_ros.model.random_init import SPECIAL_TOKENS, make_config, make_processor
from onecanvas_ros.training import export, runs
from onecanvas_ros.training.config import ViewsRecipe
from onecanvas_ros.training.demo import network
from onecanvas_ros.training.three_view import train_views
from onecanvas_ros.training.three_view_data import find_examples

_log = logging.getLogger(__name__)
_LAYOUT = TokenLayout(cell_px=16, min_pixels=1024, max_pixels=12_400)  # 400x300 becomes 128x96
# What may become one token: a row of a view, a step of a sum, a fixed phrase, or else a word.
_PIECES = (
    r" (?:cube|empty)(?:, (?:cube|empty))*[;.]\n?",
    r" (?:hidden|white|red|yellow|blue|green) cube[,;.]\n?",
    r"(?:Front|Left|Top) view[a-z ,]*:|Front \d, left \d:| min\(\d, \d\) = \d,| total \d+\.\n",
    r" (?:blocks )?are there in [a-z ]+\?| Choose from[a-z:, ]+\.| Return your[a-z ]+\\boxed\{\}\.",
    r"Describe the[a-z, ]+\.|How many|In which direction is the| relative to the",
    r" (?:left to right|back to front):|From the [a-z]+, the|\\boxed\{",
    r" ?\w+[,;.:]?\n?|[\s\S]",
)
_COMMON = ViewsRecipe(
    examples=1,
    batch=16,
    device_batch=16,
    rate=3e-3,
    weight_decay=0.1,
    optimizer="muon",
    tasks=(*orthomind.TASKS, *["block_count"] * 6),
    max_grid=3,
    train_vision=True,
    recompute=False,
    validation_samples=96,
    save_steps=250,
    validation_steps=250,
)
RECIPES = {
    "oms": _COMMON.changed({"examples": 20_000, "first_example": 100_000}),
    "vgr": _COMMON.changed({"examples": 16_000, "rate": 2e-3}),
    "grpo": _COMMON.changed(
        {
            "examples": 400,
            "first_example": 15_850,
            "batch": 64,
            "device_batch": 32,
            "steps_a_rollout": 1,
            "rate": 2e-5,
            "weight_decay": 0.01,
            "optimizer": "adamw",
            "train_vision": False,
            "max_new_tokens": 160,
        }
    ),
}


def _tokenizer() -> Any:
    request = orthomind.DatasetSpec(3000, split="train", max_grid=3, size=(160, 120))
    samples = map(request.sample, range(request.count))
    texts = [text for each in samples for text in (each.question, each.views, each.trace)]
    backend = Tokenizer(models.BPE(ignore_merges=True))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(_PIECES)), behavior="isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.ByteLevel()
    learner = trainers.BpeTrainer(
        min_frequency=3,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(
        [*texts, *["user\n", "assistant\n", orthomind.VIEWS_REQUEST] * 9], learner
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=SPECIAL_TOKENS[0], eos_token="<|im_end|>"
    )


def write_untrained(folder: Path) -> None:
    tokenizer = _tokenizer()
    rope = {"rope_theta": 1e3, "mrope_section": [6, 5, 5]}
    text = {**network.TEXT, "vocab_size": len(tokenizer), "rope_parameters": rope}
    config = make_config(text, {**network.VISION, "depth": 2}, tokenizer, tied=False)
    torch.manual_seed(0)
    model = Qwen3VLForConditionalGeneration._from_config(config, dtype=torch.float32)
    for embedding in (model.get_input_embeddings(), model.model.visual.pos_embed):
        torch.nn.init.normal_(embedding.weight, std=0.5)
    disable_progress_bar()
    with export.whole(folder) as partial:
        model.save_pretrained(partial)
        make_processor(tokenizer, _LAYOUT, config).save_pretrained(partial)
        runs.write_json(partial / VIEWS_SETTINGS, {"generated_only": True})


def train_demo_views(folder: Path, share: float) -> tuple[Path, list[dict[str, Any]]]:
    """The checkpoint's folder, and its stages. `share` scales the examples."""
    start, model = folder / "untrained", folder / runs.WHOLE
    with runs.opened(folder, {"stage": "demo-views", "share": share}, is_main=True):
        if not start.exists():
            write_untrained(start)
        for stage, recipe in RECIPES.items():
            _log.info("Stage %s", stage)
            counts = recipe.model_dump(include={"examples", "validation_samples"})
            scaled = recipe.changed({k: max(math.ceil(share * n), 8) for k, n in counts.items()})
            config = ModelConfig(name=str(start.resolve()), device="cpu")
            start = folder / stage
            train_views(*find_examples(stage, scaled, None), config, start)
        if not model.exists():
            export.export(start, model, ModelConfig())
    return model, export.read_lineage(model)
