"""Runs a stage on `transformers.Trainer`, with progress, TensorBoard, checkpoints and resuming."""

import atexit
import json
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.integrations import TensorBoardCallback

from onecanvas_ros.core.errors import ConfigError, OneCanvasError, OutOfMemoryError
from onecanvas_ros.model.canvas_model import plain_memory_errors
from onecanvas_ros.training import sharding
from onecanvas_ros.training.config import TrainConfig
from onecanvas_ros.training.optimizer import make_optimizer

_log = logging.getLogger(__name__)
WAIT_S = 7 * 86_400  # for other processes, which may be encoding their share of the scenes
# transformers has renamed this argument, and its method, within the supported versions.
_IS_RENAMED = hasattr(TrainingArguments, "activation_checkpointing")
GRADIENT_CHECKPOINTING = "activation_checkpointing" if _IS_RENAMED else "gradient_checkpointing"

Validation = Callable[[Any, Any], dict[str, float]]  # of the wrapped model and its accelerator


@dataclass(frozen=True)
class Samples:
    """A dataset whose samples depend only on their index, not on resuming or sharding."""

    draw: Callable[[int], Any]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.draw(index)


@dataclass(frozen=True)
class Outcome:
    checkpoint: Path
    step: int
    scores: dict[str, float]


class TrainerMixin:
    """Sets up sharding and builds our optimizer. List it before the trainer class."""

    recipe: TrainConfig
    model: Any

    def create_accelerator_and_postprocess(self) -> None:
        super().create_accelerator_and_postprocess()  # type: ignore[misc]
        if sharding.is_wanted():
            sharding.enable(self)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        self.optimizer = make_optimizer(self.model if model is None else model, self.recipe)
        return self.optimizer


class _Trainer(TrainerMixin, Trainer):
    validation: Validation | None
    control: Any

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        assert self.validation
        self.model_wrapped.eval()
        with torch.no_grad():
            found = self.validation(self.model_wrapped, self.accelerator)
        scores = {f"eval_{name}": value for name, value in found.items()}
        self.log(dict(scores))
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, scores
        )
        # Break ties in favour of the later step.
        return {**scores, "eval_merit": found.get("score", 0) + 1e-9 * self.state.global_step}


class _Progress(TrainerCallback):
    """A bar on a terminal, and whole lines in a log. Standard output is left alone."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet  # since another process has the terminal

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._quiet |= not state.is_world_process_zero
        hidden = self._quiet or None
        self._bar = tqdm(
            total=state.max_steps, initial=state.global_step, disable=hidden, leave=False
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update()
        if state.global_step == state.max_steps:
            control.should_evaluate, control.should_save = args.eval_strategy != "no", True
        control.should_save |= control.should_evaluate  # since it may be the best

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if not math.isfinite(logs.get("loss", 0)):
            raise OneCanvasError(
                f"The loss is {logs['loss']} by step {state.global_step}.",
                "Start a new run with a lower learning rate (train.rate).",
            )
        shown = [key for key in logs if key in ("loss", "reward") or _is_score(key)]
        text = ", ".join(f"{key.removeprefix('eval_')} {logs[key]:.3g}" for key in shown)
        if "loss" in shown and not self._bar.disable:
            self._bar.set_postfix_str(text)
        elif shown and not self._quiet:
            self._bar.clear()
            _log.info("Step %d of %d: %s", state.global_step, state.max_steps, text)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()


def _is_score(key: str) -> bool:
    return key.startswith("eval_") and not key.endswith(("runtime", "_second", "num_tokens"))


def newest_checkpoint(folder: Path) -> Path | None:
    """The newest complete checkpoint. Its state file is written last, so it marks completion."""
    complete = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            complete[json.loads(state.read_bytes())["global_step"]] = state.parent
    return complete[max(complete)] if complete else None


def check_processes(recipe: TrainConfig, processes: int) -> None:
    if recipe.batch % processes:
        raise ConfigError(
            f"A batch of {recipe.batch} cannot be shared among {processes} processes.",
            f"Set train.batch to a multiple of {processes}.",
        )
    if recipe.optimizer == "muon" and sharding.is_wanted():
        raise ConfigError(
            "The muon optimizer cannot be sharded.",
            "Set train.optimizer=adamw, or launch without --use_fsdp.",
        )


@contextmanager
def out_of_memory_errors() -> Iterator[None]:
    try:
        with plain_memory_errors():
            yield
    except MemoryError as error:
        raise OutOfMemoryError(
            f"Memory ran out: {error}",
            "Set train.device_batch=1, shard the weights with FSDP, or take a smaller --size.",
        ) from error


def join(device: torch.device) -> torch.device:
    """Join the process group of `accelerate launch`, if any. Returns this process's device."""
    state = PartialState(cpu=device.type == "cpu", timeout=timedelta(seconds=WAIT_S))
    if state.num_processes > 1:  # a thread of the group that outlives the interpreter aborts it
        atexit.register(state.destroy_process_group)
    sharding.configure()
    return state.device if state.num_processes > 1 and device.type != "cpu" else device


def common_arguments(
    recipe: TrainConfig, folder: Path, on_cpu: bool, bfloat16: bool
) -> dict[str, Any]:
    """Shared `TrainingArguments`. The global batch size is independent of the process count."""
    processes = PartialState().num_processes
    check_processes(recipe, processes)
    micro_batch = math.gcd(recipe.device_batch, recipe.batch // processes)
    return {
        "output_dir": str(folder),
        "max_steps": recipe.steps,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": recipe.batch // processes // micro_batch,
        "lr_scheduler_type": "cosine",
        "warmup_steps": recipe.warmup_share,
        "seed": recipe.seed,
        "bf16": bfloat16,
        "use_cpu": on_cpu,
        "eval_steps": recipe.validation_steps,
        "save_steps": recipe.save_steps,
        "save_total_limit": 3,  # the best, the newest, and one in case that is cut short
        "logging_steps": min(max(recipe.steps // 50, 1), 50, recipe.save_steps),
        "logging_nan_inf_filter": False,
        "report_to": [],
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_num_workers": 0 if on_cpu else recipe.workers,
        "dataloader_pin_memory": not on_cpu,
        "ddp_find_unused_parameters": False,
        "ddp_timeout": WAIT_S,
    }


def on_one_device(arguments: Any) -> Any:
    """Disable DataParallel, which a process that sees several GPUs would otherwise use."""
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def fit(
    model: nn.Module,
    recipe: TrainConfig,
    draw: Callable[[int], Any],
    collate: Callable[[Sequence[Any]], dict[str, Any]],
    folder: Path,
    bfloat16: bool,
    validation: Validation | None = None,
    keep_best: bool = False,
    quiet: bool = False,
) -> Outcome:
    """Train a module that returns its loss, on samples in the order of their numbers."""
    on_cpu = next(model.parameters()).device.type == "cpu"
    arguments = TrainingArguments(
        **common_arguments(recipe, folder, on_cpu, bfloat16),
        train_sampling_strategy="sequential",
        eval_strategy="steps" if validation else "no",
        metric_for_best_model="merit" if validation else None,
    )
    samples = Samples(draw, recipe.steps * recipe.batch)
    trainer = _Trainer(
        model, on_one_device(arguments), collate, train_dataset=samples, eval_dataset=samples
    )
    trainer.validation = validation
    return run(trainer, recipe, keep_best, quiet)


def run(trainer: Any, recipe: TrainConfig, keep_best: bool = False, quiet: bool = False) -> Outcome:
    """Train, or go on from the newest checkpoint. The outcome is the last step, or the best."""
    folder, trainer.recipe = Path(trainer.args.output_dir), recipe
    if sharding.is_wanted():
        sharding.autocast(trainer)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Progress(quiet))
    if trainer.is_world_process_zero():
        trainer.add_callback(TensorBoardCallback(SummaryWriter(str(folder / "tensorboard"))))
    resumed = newest_checkpoint(folder)
    if resumed:
        _log.info("Resuming from %s", resumed)
    if resumed != folder / f"checkpoint-{recipe.steps}":
        if resumed:
            sharding.check_resumable(resumed)
        trainer.train(resume_from_checkpoint=resumed and str(resumed))
    trainer.accelerator.wait_for_everyone()
    return _outcome(folder, recipe.steps, keep_best)


def _outcome(folder: Path, steps: int, keep_best: bool) -> Outcome:
    state = json.loads((folder / f"checkpoint-{steps}" / "trainer_state.json").read_bytes())
    step = (keep_best and state["best_global_step"]) or steps
    scores = {
        key.removeprefix("eval_"): value
        for entry in state["log_history"]
        for key, value in entry.items()
        if entry["step"] == step and _is_score(key)
    }
    return Outcome(folder / f"checkpoint-{step}", step, scores)
