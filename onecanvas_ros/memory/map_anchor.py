"""Where a memory was made, as far as that is known."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from onecanvas_ros.core.geometry import body_heading, invert, level_matrix
from onecanvas_ros.core.records import Origin

Matrix = Annotated[list[float], Field(min_length=16, max_length=16)]  # 4x4, by rows


class MapAnchor(BaseModel, allow_inf_nan=False):
    fixed_frame: str = ""
    map_frame: str = ""
    map_from_fixed: Matrix | None = None
    robot: tuple[float, float, float, float] | None = None  # the origin: x, y, z and heading
    geometry_checked: bool = False

    @property
    def origin(self) -> Origin | None:
        return Origin.at(self.robot[:3], self.robot[3]) if self.robot else None

    def moved(self, new_from_fixed: np.ndarray, fixed_frame: str) -> "MapAnchor":
        """The same place, for a memory that is put into another fixed frame."""
        place = self.model_copy(update={"fixed_frame": fixed_frame})
        if self.map_from_fixed:
            map_from_new = np.reshape(self.map_from_fixed, (4, 4)) @ invert(new_from_fixed)
            place.map_from_fixed = map_from_new.ravel().tolist()
        if self.robot:
            pose = new_from_fixed @ level_matrix(self.robot[:3], self.robot[3])
            x_m, y_m, z_m = pose[:3, 3].tolist()
            place.robot = x_m, y_m, z_m, body_heading(pose)
        return place
