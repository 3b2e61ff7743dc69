"""3ViewSense's three stages on TRL: describing views, reasoning from them, and reinforcement."""

import logging
import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.datasets.orthomind import VIEWS_REQUEST, slack_reward, strict_reward
from onecanvas_ros.model.checkpoint import VIEWS_SETTINGS
from onecanvas_ros.model.loading import choose_device, choose_dtype, load_network
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.training import export, runs, trainer
from onecanvas_ros.training.config import ViewsRecipe
from onecanvas_ros.training.three_view_data import Examples

_log = logging.getLogger(__name__)
_MIN_PIXELS = 1024
_VISION_TOKENS = "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"
_TRAINER_FILES = (
    "*.pt",
    "*.pth",
    "*.bin",
    "trainer_state.json",
    "README.md",
    "*_fsdp_*",
    "optimizer*",
)


class _NoTelemetry(trainer.TrainerMixin):
    def _send_telemetry(self) -> None:
        """Disabled, since TRL would report each run to Hugging Face."""

    def create_model_card(self, *_: Any, **__: Any) -> None:
        """Disabled, since TRL's model card would credit the wrong method."""


class _SftTrainer(_NoTelemetry, SFTTrainer):
    pass


class _GrpoTrainer(_NoTelemetry, GRPOTrainer):
    pass


def train_views(
    train_set: Examples, val_set: Examples, config: ModelConfig, folder: Path
) -> dict[str, Any]:
    """Train the examples' stage. Returns its entry in the lineage."""
    stage, recipe = train_set.stage, _with_steps(train_set)
    device, state = trainer.join(choose_device(config.device)), PartialState()
    trainer.check_processes(recipe, state.num_processes)
    start, known = runs.views_start(config)
    if stage == "grpo" and known.get("stage") == "oms":
        raise ConfigError(
            f"{config.name} describes views but gives no answers, so nothing would be rewarded.",
            "Run 'onecanvas train vgr' on it first.",
        )
    described = {
        "stage": stage,
        "data": {"examples": len(train_set), "generated": train_set.entries is None},
        "train": recipe.model_dump(mode="json"),
    }
    bfloat16 = choose_dtype(config.dtype, device) == torch.bfloat16
    record = {**described, "start": [start.label], "dtype": "bfloat16" if bfloat16 else "float32"}
    with runs.opened(folder, record, state.is_main_process), trainer.out_of_memory_errors():
        if (folder / runs.WHOLE).exists():
            _log.info("%s has finished already.", folder)
            return export.read_lineage(folder / runs.WHOLE)[-1]
        # Load in float32, since bfloat16 weights would round the updates away. The trainer moves
        # the model to its device.
        network, processor = load_network(start, torch.device("cpu"), torch.float32)
        Prompt(processor.tokenizer, []).opening(VIEWS_REQUEST)  # a small vocabulary may lack it
        network.model.visual.requires_grad_(recipe.train_vision)
        size = processor.image_processor.size
        size["shortest_edge"] = _MIN_PIXELS
        size["longest_edge"] = min(size["longest_edge"], recipe.max_pixels)
        common = trainer.common_arguments(recipe, folder, device.type == "cpu", bfloat16)
        common |= {trainer.GRADIENT_CHECKPOINTING: recipe.recompute, "save_total_limit": 2}
        make = _grpo_trainer if stage == "grpo" else _sft_trainer
        outcome = trainer.run(make(network, processor, recipe, common, train_set, val_set), recipe)
        if state.is_main_process:
            entry = {
                **described,
                "start": [start.repository or start.folder.name],
                "step": outcome.step,
                "validation": outcome.scores,
            }
            stages = [*export.read_lineage(start.folder), entry]
            with export.whole(folder / runs.WHOLE) as partial:
                skipped = shutil.ignore_patterns(*_TRAINER_FILES)
                shutil.copytree(outcome.checkpoint, partial, ignore=skipped, dirs_exist_ok=True)
                settings = {**known, "stage": stage, "max_grid": recipe.max_grid}
                runs.write_json(partial / VIEWS_SETTINGS, settings)
                runs.write_json(partial / "lineage.json", {"stages": stages})
        state.wait_for_everyone()
    return export.read_lineage(folder / runs.WHOLE)[-1]


def _with_steps(train_set: Examples) -> ViewsRecipe:
    recipe, answers = train_set.recipe, len(train_set)
    if train_set.stage == "grpo":
        answers *= recipe.generations
        rollout = recipe.batch * recipe.steps_a_rollout
        if rollout % recipe.generations or rollout > answers:
            raise ConfigError(
                f"A rollout of {rollout} answers (train.batch times train.steps_a_rollout) cannot "
                f"be made of {recipe.generations} each to at most {len(train_set)} examples.",
                "Lower train.batch, to a multiple of train.generations.",
            )
    steps = recipe.steps or math.ceil(recipe.epochs * answers / recipe.batch)
    return recipe.changed({"steps": steps})


def _sft_trainer(
    network: Any,
    processor: Any,
    recipe: ViewsRecipe,
    common: dict[str, Any],
    train_set: Examples,
    val_set: Examples,
) -> Any:
    arguments = SFTConfig(
        **common,
        max_length=None,
        eval_strategy="steps" if val_set else "no",
        per_device_eval_batch_size=common["per_device_train_batch_size"],
    )
    return _SftTrainer(
        network,
        trainer.on_one_device(arguments),
        train_dataset=train_set.dataset(),
        eval_dataset=val_set.dataset() if val_set else None,
        processing_class=processor,
    )


def _grpo_trainer(
    network: Any,
    processor: Any,
    recipe: ViewsRecipe,
    common: dict[str, Any],
    train_set: Examples,
    val_set: Examples,
) -> Any:
    reward_fn = strict_reward if recipe.reward == "strict" else slack_reward

    def boxed(
        completions: Sequence[Any], answers: Sequence[Sequence[str]], **_: Any
    ) -> list[float]:
        texts = (each[0]["content"] for each in completions)
        return [reward_fn(text, own) for text, own in zip(texts, answers, strict=True)]

    processor.tokenizer.padding_side = "left"  # as TRL pads the prompts themselves
    # A run resumes exactly only between rollouts.
    between = math.ceil(recipe.save_steps / recipe.steps_a_rollout) * recipe.steps_a_rollout
    arguments = GRPOConfig(
        **{**common, "lr_scheduler_type": "constant", "save_steps": between},
        num_generations=recipe.generations,
        temperature=1.0,
        generation_batch_size=recipe.batch * recipe.steps_a_rollout,
        beta=recipe.kl_weight,
        use_bias_correction_kl=False,
        epsilon=0.2,
        loss_type="dapo",
        scale_rewards="group",
        max_completion_length=recipe.max_new_tokens,
        generation_kwargs={
            "suppress_tokens": processor.tokenizer.convert_tokens_to_ids(list(_VISION_TOKENS))
        },
    )
    return _GrpoTrainer(
        network,
        boxed,
        trainer.on_one_device(arguments),
        train_dataset=train_set.dataset(),
        processing_class=processor,
    )
