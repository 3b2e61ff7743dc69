"""One schema for the ROS parameters, the YAML file, `--set` and the reference page."""

from onecanvas_ros.core.config.schema import Config
from onecanvas_ros.core.config.sections import (
    RELEASED_MODEL,
    CameraConfig,
    FramesConfig,
    LocateConfig,
    MemoryConfig,
    ModelConfig,
    SyncConfig,
)

__all__ = [
    "RELEASED_MODEL",
    "CameraConfig",
    "Config",
    "FramesConfig",
    "LocateConfig",
    "MemoryConfig",
    "ModelConfig",
    "SyncConfig",
]
