"""Decides which of a camera's frames are worth decoding, and which of those show something new."""

from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np

from onecanvas_ros.core.config import MemoryConfig
from onecanvas_ros.core.geometry import sample_cells, separation
from onecanvas_ros.core.records import Frame

_GLANCE_HW = 48, 64
# A view has changed when this share of it has: a mug at 1.5 m, or a chair at 10 m.
_CHANGED_SHARE = 0.003


class Verdict(Enum):
    SKIP = auto()
    NEW_VIEWPOINT = auto()
    RECHECK = auto()  # the camera rests; look whether the scene has changed


class _Glance(NamedTuple):
    """Small colour and depth images. The colour is freed of sensor noise and of its `level`."""

    colour: np.ndarray
    depth_m: np.ndarray
    level: float


class Gate:
    def __init__(self, config: MemoryConfig) -> None:
        self._config = config
        self._decoded_ns: int | None = None
        self._viewpoint: np.ndarray | None = None
        self._glance: _Glance | None = None
        self._had_depth = True

    def is_too_soon(self, stamp_ns: int) -> bool:
        return self._within(stamp_ns, self._config.min_interval_s)

    def judge(self, stamp_ns: int, fixed_from_camera: np.ndarray) -> Verdict:
        if self._viewpoint is None or self._config.policy == "rolling":
            return Verdict.NEW_VIEWPOINT
        moved_m, turned_rad = separation(self._viewpoint, fixed_from_camera)
        if moved_m >= self._config.min_move_m or turned_rad >= self._config.min_turn_rad:
            return Verdict.NEW_VIEWPOINT
        return Verdict.SKIP if self._within(stamp_ns, self._config.recheck_s) else Verdict.RECHECK

    def start_interval(self, stamp_ns: int) -> None:
        """Call before decoding, so that a failing stream costs no more than a good one."""
        self._decoded_ns = stamp_ns

    def admit(self, frame: Frame, verdict: Verdict, fixed_from_camera: np.ndarray) -> bool:
        """Whether to remember a decoded frame."""
        glance = _glance(frame)
        if verdict is Verdict.NEW_VIEWPOINT:
            self._viewpoint = fixed_from_camera
        elif (
            self._had_depth == frame.has_depth
            and self._glance
            and not _differ(self._glance, glance)
            and not _is_clearer(self._glance, glance)
        ):
            return False
        self._glance, self._had_depth = glance, frame.has_depth
        return True

    def retract(self) -> None:
        """Call when an admitted frame was not remembered after all, so that another is taken."""
        self._viewpoint = None

    def _within(self, stamp_ns: int, interval_s: float) -> bool:
        return self._decoded_ns is not None and stamp_ns - self._decoded_ns < interval_s * 1e9


def _glance(frame: Frame) -> _Glance:
    colour = cv2.resize(frame.rgb, _GLANCE_HW[::-1], interpolation=cv2.INTER_AREA)
    level = float(np.median(colour))
    depth_m = sample_cells(frame.depth_m, _GLANCE_HW)
    return _Glance(colour * np.float32(128 / max(level, 32)), depth_m, level)


def _is_clearer(old: _Glance, new: _Glance) -> bool:
    """A camera's first frames are often too dark or too bright, or lack much of their depth."""
    return bool(
        (old.level < 100 and new.level > 1.2 * old.level + 2)
        or (old.level > 235 and new.level < 0.9 * old.level)
        or np.isfinite(new.depth_m).mean() > 1.3 * np.isfinite(old.depth_m).mean() + 0.02
    )


def _differ(old: _Glance, new: _Glance) -> bool:
    recoloured = np.abs(old.colour - new.colour).max(axis=2) > 32
    # Stereo noise grows with the square of depth. Single cells flicker along edges, so a change
    # in depth counts only where it is two cells thick.
    near_m = np.minimum(old.depth_m, new.depth_m)
    moved = (np.abs(old.depth_m - new.depth_m) > 0.08 + 0.03 * near_m**2).astype(np.uint8)
    moved = cv2.morphologyEx(moved, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    return bool((recoloured | (moved > 0)).mean() > _CHANGED_SHARE)
