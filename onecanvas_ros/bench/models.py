"""The model that a benchmark times."""

from collections.abc import Iterable

from onecanvas_ros.core.config import Config
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.loading import load_parts
from onecanvas_ros.model.random_init import random_model


def whole_model(config: Config, shape: str | None, texts: Iterable[str]) -> CanvasModel:
    """A random model of `shape` whose tokenizer covers `texts`, or else the configured one."""
    if shape:
        return random_model(shape, config.model, texts)
    return load_parts(read_checkpoint(config.model), config.model)


def load_for_comparison(config: Config, shape: str | None, texts: Iterable[str]) -> CanvasModel:
    """A model for both the engine and the stock pipeline, with stop tokens disabled."""
    model = whole_model(config, shape, texts)
    model.decoder = Decoder(model.network, keep=True)
    model.prompt.stop_ids = set()
    return model
