"""When one prefill serves another query too."""

import math
from typing import Protocol

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Keyframe, Origin, Query, Selection


def is_near(one: Origin, other: Origin, config: Config) -> bool:
    turned_rad = abs(math.remainder(one.yaw_rad - other.yaw_rad, math.tau))
    moved_m = math.dist(one.position_m, other.position_m)
    return moved_m <= config.query.reuse_within_m and turned_rad <= config.query.reuse_within_rad


class CanvasKey(Protocol):
    """A canvas, or the selection that one is being made of."""

    @property
    def keyframes(self) -> tuple[Keyframe, ...]: ...

    @property
    def origin(self) -> Origin: ...


def is_cache_hit(shown: CanvasKey, wanted: Selection, config: Config) -> bool:
    return shown.keyframes == wanted.keyframes and is_near(shown.origin, wanted.origin, config)


def can_share(shown: CanvasKey, config: Config, query: Query, wanted: Selection) -> bool:
    return query.method == "canvas" and is_cache_hit(shown, wanted, config)
