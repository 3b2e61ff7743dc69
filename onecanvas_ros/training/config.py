"""The settings of one training stage, and the published ones."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from onecanvas_ros.core.errors import ConfigError

_S = TypeVar("_S", bound="TrainConfig")


class TrainConfig(BaseModel):
    """The settings that all stages share. docs/training.md describes each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    steps: int = Field(ge=1)
    batch: int = Field(ge=1, le=4096)
    rate: float = Field(default=2e-5, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    warmup_share: float = Field(default=0.03, ge=0, lt=1)
    optimizer: Literal["adamw", "muon"] = "adamw"
    seed: int = Field(default=0, ge=0, lt=2**31)
    validation_samples: int = Field(default=500, ge=0, le=100_000)

    save_steps: int = Field(default=500, ge=1)
    validation_steps: int = Field(default=1000, ge=1)
    device_batch: int = Field(default=1, ge=1)
    recompute: bool = True
    workers: int = Field(default=2, ge=0, le=64)

    def changed(self: _S, settings: Mapping[str, Any]) -> _S:
        try:
            return type(self)(**{**self.model_dump(), **settings})
        except ValidationError as error:
            first = error.errors()[0]
            key = f"train.{first['loc'][0]}"
            if first["type"] == "extra_forbidden":
                known = ", ".join(type(self).model_fields)
                raise ConfigError(f"There is no setting {key!r}.", f"There are: {known}.") from None
            given = repr(first["input"])[:200]
            raise ConfigError(f"The setting {key} is {given}.", f"{first['msg']}.") from None


class CanvasTrainConfig(TrainConfig):
    """The settings of a canvas stage. `batch` counts canvases."""

    pack: int = Field(default=1, ge=1, le=256)
    rank: int = Field(default=64, ge=1, le=4096)
    alpha: float = Field(default=128, gt=0)
    dropout: float = Field(default=0.05, ge=0, lt=1)
    embedding_rate_factor: float = Field(default=50, ge=0)
    pinned_ratio: float = Field(default=0, ge=0)
    held_out_share: float = Field(default=0.02, ge=0, le=0.5)
    own_weight: float = Field(default=4, gt=0)
    hosts: int = Field(default=1000, ge=1)


class ViewsRecipe(TrainConfig):
    """The settings of a three-view stage. `batch` counts answers; `steps=0` uses `epochs`."""

    steps: int = Field(default=0, ge=0)
    epochs: float = Field(default=1, gt=0)
    examples: int = Field(ge=1, le=10**7)
    first_example: int = Field(default=0, ge=0)
    tasks: tuple[str, ...] = ()
    max_grid: int = Field(default=5, ge=2, le=5)
    max_pixels: int = Field(default=262_144, ge=1024)
    train_vision: bool = False
    bare_answers: bool = False

    reward: Literal["strict", "slack"] = "strict"
    generations: int = Field(default=8, ge=2)
    steps_a_rollout: int = Field(default=4, ge=1)
    kl_weight: float = Field(default=0.01, ge=0)
    max_new_tokens: int = Field(default=2048, ge=1, le=16_384)


# These change how a run is carried out but not what it learns, so they may change on resuming.
INCIDENTAL = {"save_steps", "validation_steps", "device_batch", "recompute", "workers"}

CURRICULUM = CanvasTrainConfig(
    steps=30_000, batch=16, rank=256, alpha=512, pinned_ratio=0.5, device_batch=2
)
# 32 questions per step, as published, but packed four to a canvas instead of one.
ADAPT = CanvasTrainConfig(steps=10_000, batch=8, pack=4)
# For the `demo` checkpoint, which is 5,000 times smaller and barely moves at the published rate.
ADAPT_DEMO = CanvasTrainConfig(
    steps=80,
    batch=4,
    pack=60,
    rank=32,
    alpha=64,
    rate=4e-4,
    dropout=0,
    embedding_rate_factor=1,
    recompute=False,
)

# Published: eight GPUs, each with batch size 1 and eight gradient accumulation steps.
_SUPERVISED = ViewsRecipe(
    examples=1,
    batch=64,
    rate=1e-5,
    weight_decay=0,
    warmup_share=0.1,
    save_steps=100,
    validation_steps=100,
)
VIEWS = {
    "oms": _SUPERVISED.changed({"examples": 19_500, "first_example": 100_000}),
    "vgr": _SUPERVISED.changed({"examples": 21_000}),
    # Its first 10,000 examples are the last of vgr.
    "grpo": ViewsRecipe(
        examples=30_000,
        first_example=11_000,
        epochs=5,
        batch=1024,
        device_batch=8,
        rate=1e-6,
        warmup_share=0,
        save_steps=20,
    ),
}
