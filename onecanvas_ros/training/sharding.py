"""Sets up FSDP, when `accelerate launch --use_fsdp` asks for it, to compute what DDP does."""

import os
from pathlib import Path
from typing import Any

from accelerate import DistributedType, FullyShardedDataParallelPlugin, PartialState
from accelerate.utils import convert_outputs_to_fp32, parse_flag_from_env

from onecanvas_ros.core.errors import RunError

# The launcher always sets these, and its defaults do not work here.
_ENVIRONMENT = {
    "FSDP_VERSION": "2",  # version 1 needs one dtype in each layer
    "FSDP_AUTO_WRAP_POLICY": "TRANSFORMER_BASED_WRAP",
    "FSDP_STATE_DICT_TYPE": "FULL_STATE_DICT",  # no other leaves weights to export
    # Otherwise all processes but the first load zeros, and would encode their scenes with those.
    "FSDP_CPU_RAM_EFFICIENT_LOADING": "false",
}


def is_wanted() -> bool:
    return bool(parse_flag_from_env("ACCELERATE_USE_FSDP")) and PartialState().num_processes > 1


def configure() -> None:
    """Call this before any model is loaded."""
    if is_wanted():
        os.environ.update(_ENVIRONMENT)


def enable(trainer: Any) -> None:
    """Call this once the trainer has its accelerator, and before it shards a model.

    FSDP's own mixed precision casts every weight and input to bfloat16, which rounds positions
    and offsets. So it is turned off, and `autocast` takes its place.
    """
    from torch.distributed.fsdp import MixedPrecisionPolicy

    state = trainer.accelerator.state
    if not trainer.is_fsdp_enabled:  # on CPUs, where accelerate would silently use DDP
        state.distributed_type = PartialState().distributed_type = DistributedType.FSDP
        state.fsdp_plugin, trainer.is_fsdp_enabled = FullyShardedDataParallelPlugin(), True
    state.fsdp_plugin.mixed_precision_policy = MixedPrecisionPolicy()


def check_resumable(checkpoint: Path) -> None:
    """The optimizer's state is stored in another form when it is sharded."""
    if (was_sharded := any(checkpoint.glob("*_fsdp*"))) != is_wanted():
        word = "with" if was_sharded else "without"
        raise RunError(
            f"{checkpoint} was trained {word} FSDP.",
            f"Resume it {word} 'accelerate launch --use_fsdp', or give another --out.",
        )


def autocast(trainer: Any) -> None:
    """Wrap the forward passes as accelerate does for every model that is not sharded."""
    for model in (trainer.model, getattr(trainer, "ref_model", None)):
        if model is not None and trainer.accelerator.native_amp:
            model.forward = convert_outputs_to_fp32(trainer.accelerator.autocast()(model.forward))
