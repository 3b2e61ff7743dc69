"""The model that a benchmark times."""

from collections.abc import Iterable

from onecanvas_ros.core.config import Config
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.loading import load_parts
from onecanvas_ros.model.random_init import random_model


def whole_model(config: Config, shape: str | None, texts: Iterable[str]) -> CanvasModel:
    """Of a random `shape` that can spell `texts`, or else the configured one."""
    if shape:
        return random_model(shape, config.model, texts)
    return load_parts(read_checkpoint(config.model), config.model)


def beside_stock(config: Config, shape: str | None, texts: Iterable[str]) -> CanvasModel:
    """One that both the engine and the stock pipeline can run, for equally many tokens."""
    model = whole_model(config, shape, texts)
    model.decoder = Decoder(model.network, keep=True)
    model.prompt.stop_ids = set()
    return model
