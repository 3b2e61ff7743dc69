"""The model that a benchmark times."""

from collections.abc import Iterable

from onecanvas_ros.core.config import Config
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.loading import load_parts
from onecanvas_ros.model.quantization import unsupported_reason
from onecanvas_ros.model.random_init import random_model


def whole_model(config: Config, shape: str | None, texts: Iterable[str]) -> CanvasModel:
    """A random model of `shape` whose tokenizer covers `texts`, or else the configured one."""
    if shape:
        return random_model(shape, config.model, texts)
    return load_parts(read_checkpoint(config.model), config.model)


def load_for_comparison(
    config: Config, shape: str | None, texts: Iterable[str], quantization: str = "none"
) -> CanvasModel:
    """A model with stop tokens disabled. Unless quantized, the stock pipeline can run it too."""
    model = whole_model(config, shape, texts)
    if error := unsupported_reason(quantization, model.network.device, model.network.dtype):
        raise error
    model.decoder = Decoder(model.network, quantization, keep=quantization == "none")
    model.prompt.stop_ids = set()
    return model
