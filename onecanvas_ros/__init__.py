"""Spatial question answering for robots. Importing this loads neither PyTorch nor ROS."""

import importlib
import pkgutil
from typing import Any

# The generated msg, srv and action modules may be installed apart from these sources.
__path__ = pkgutil.extend_path(__path__, __name__)

_HOMES = {
    "Answer": "core.records",
    "BaseHeight": "core.records",
    "Client": "ros.client",
    "Config": "core.config",
    "Engine": "inference.engine",
    "Frame": "core.records",
    "Locator": "objects",
    "OneCanvasError": "core.errors",
    "Origin": "core.records",
    "Pinhole": "core.geometry",
    "PixelMark": "core.records",
    "Query": "core.records",
    "Reasoner": "inference.three_view",
    "Replay": "ingest.replay",
    "evaluate": "evaluation.runner",
}
__all__ = [name for name in _HOMES if name != "Client"]  # which alone needs ROS


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
