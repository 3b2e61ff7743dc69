"""The topics that have been chosen for one camera."""

import copy
import posixpath
import re
from dataclasses import dataclass, field
from typing import TypeVar

from onecanvas_ros.core.config import CameraConfig
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.ingest import topic_names

NO_DEPTH = "none"
_E = TypeVar("_E", bound=OneCanvasError)


@dataclass(frozen=True)
class CameraPlan:
    """One camera's topics. That of depth or of a calibration is empty where there is none."""

    name: str
    config: CameraConfig
    rgb: str
    depth: str
    camera_info: str
    depth_info: str
    clouds: tuple[str, ...] = ()  # these stand in for a depth image, and `depth` is the first
    is_named: bool = field(default=False, compare=False)  # its settings are under cameras.NAME

    @property
    def topics(self) -> list[str]:
        names = self.rgb, *self.depths, self.camera_info, self.depth_info
        return [name for name in names if name]

    @property
    def depths(self) -> tuple[str, ...]:
        return self.clouds or (self.depth,) * bool(self.depth)

    def is_on_camera(self, topic: str) -> bool:
        """False for a lidar's cloud, which has a mounting and a clock of its own."""
        device = topic_names.device(self.rgb)
        return topic not in self.clouds or topic.startswith(f"{device}/")

    def addressed(self, error: _E) -> _E:
        """With several cameras, a remedy must name the settings of this one alone."""
        if self.is_named:
            error = copy.copy(error)
            error.remedy = re.sub(
                r"\bcamera\.(?=\w)", lambda _: f"cameras.{self.name}.", error.remedy
            )
        return error


def absolute(topic: str, scope: str = "/") -> str:
    return "/" + posixpath.join(scope, topic).strip("/")
