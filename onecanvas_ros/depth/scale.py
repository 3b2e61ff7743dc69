"""Corrects the scale of one camera's estimated depth, from what the robot knows of itself."""

import math
from collections import deque

import numpy as np

from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.scale_cue import Evidence, fused
from onecanvas_ros.depth.scale_from_floor import floor_evidence
from onecanvas_ros.depth.scale_from_motion import Parallax

# A surface that asks for more than this is no floor: a table top asks for about 2.
_FLOOR_FACTORS = 0.55, 1.75
_MIN_HISTORY, _HISTORY = 6, 16  # measurements
_LEAST_JITTER = 0.02  # of a model's scale from frame to frame
_STEADY = 0.12  # with more jitter than this, earlier frames say nothing about the next
_SIGNIFICANT = 1.5  # standard deviations, within which an estimate is left as it is


class ScaleRefiner:
    """Give it the camera's keyframes in order, with poses in a frame that does not jump."""

    def __init__(self) -> None:
        self._parallax = Parallax()
        self._measured: deque[Evidence] = deque(maxlen=_HISTORY)
        self._floor_errors: deque[float] = deque(maxlen=_HISTORY)  # against motion

    def factor(self, frame: Frame) -> float:
        """What to multiply the frame's depth by: exactly 1 where nothing tells better."""
        if not np.isfinite(frame.fixed_from_camera).all():
            return 1.0
        usual, motion = self._usual(), self._parallax.evidence(frame)
        floor = self._floor(frame, motion)
        cues = [each for each in (motion, floor) if each]
        if cues:
            self._measured.append(fused(cues))
        if usual and not (cues and fused(cues).contradicts(usual)):
            cues.append(usual)
        elif usual and not motion:  # likelier than a sudden slip of the model is a bed for a floor
            cues = [usual]
        if not cues:
            return 1.0
        log_factor, sigma = fused(cues)
        return math.exp(log_factor) if abs(log_factor) > _SIGNIFICANT * sigma else 1.0

    def _floor(self, frame: Frame, motion: Evidence | None) -> Evidence | None:
        """It yields to motion: the surface may be no floor, or the base frame not lie on it."""
        floor = floor_evidence(frame)
        if not (floor and _FLOOR_FACTORS[0] < math.exp(floor.log_factor) < _FLOOR_FACTORS[1]):
            return None
        errors = self._floor_errors
        if motion:
            errors.append(floor.log_factor - motion.log_factor)
        discredited = errors and abs(np.median(errors)) > 0.04 + 0.15 / math.sqrt(len(errors))
        return None if discredited or (motion and floor.contradicts(motion)) else floor

    def _usual(self) -> Evidence | None:
        """What recent frames needed, if they agree: much of a model's error is due to the lens."""
        if len(self._measured) < _MIN_HISTORY:
            return None
        factors, sigmas = np.array(self._measured).T
        centre, count = np.median(factors), len(factors)
        # A standard deviation that ignores a fifth of outliers.
        # Widened while there are few, which may agree by chance.
        spread = np.percentile(np.abs(factors - centre), 80) / 1.28 * (1 + 4 / count)
        if spread > _STEADY:
            return None
        jitter = max(spread**2 - np.median(sigmas) ** 2, _LEAST_JITTER**2)
        return Evidence(float(centre), math.sqrt(jitter + np.median(sigmas) ** 2 / count))
