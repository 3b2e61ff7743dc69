"""Corrects the scale of one camera's estimated depth, from odometry and camera height."""

import math
from collections import deque

import numpy as np

from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.scale_cue import Evidence, fused
from onecanvas_ros.depth.scale_from_floor import floor_evidence
from onecanvas_ros.depth.scale_from_motion import Parallax

# A surface that implies a factor outside this range is not the floor. A table top gives about 2.
_FLOOR_FACTORS = 0.55, 1.75
_MIN_HISTORY, _HISTORY = 6, 16  # measurements
_MIN_JITTER = 0.02  # of a model's scale from frame to frame
_MAX_JITTER = 0.12  # with more jitter than this, earlier frames say nothing about the next
_SIGNIFICANT = 1.5  # standard deviations; smaller corrections are not applied


class ScaleRefiner:
    """Takes one camera's keyframes in order, with poses in a continuous frame such as odom."""

    def __init__(self) -> None:
        self._parallax = Parallax()
        self._measured: deque[Evidence] = deque(maxlen=_HISTORY)
        self._floor_errors: deque[float] = deque(maxlen=_HISTORY)  # against motion

    def factor(self, frame: Frame) -> float:
        """The factor that corrects the frame's depth; exactly 1 without significant evidence."""
        if not np.isfinite(frame.fixed_from_camera).all():
            return 1.0
        prior, motion = self._prior(), self._parallax.evidence(frame)
        floor = self._floor(frame, motion)
        cues = [each for each in (motion, floor) if each]
        if cues:
            self._measured.append(fused(cues))
        if prior and not (cues and fused(cues).contradicts(prior)):
            cues.append(prior)
        elif prior and not motion:  # a bed mistaken for the floor is likelier than a scale jump
            cues = [prior]
        if not cues:
            return 1.0
        log_factor, sigma = fused(cues)
        return math.exp(log_factor) if abs(log_factor) > _SIGNIFICANT * sigma else 1.0

    def _floor(self, frame: Frame, motion: Evidence | None) -> Evidence | None:
        """The floor cue, unless motion contradicts it: the plane may not be the floor."""
        floor = floor_evidence(frame)
        if not (floor and _FLOOR_FACTORS[0] < math.exp(floor.log_factor) < _FLOOR_FACTORS[1]):
            return None
        errors = self._floor_errors
        if motion:
            errors.append(floor.log_factor - motion.log_factor)
        discredited = errors and abs(np.median(errors)) > 0.04 + 0.15 / math.sqrt(len(errors))
        return None if discredited or (motion and floor.contradicts(motion)) else floor

    def _prior(self) -> Evidence | None:
        """A prior from recent frames, if they agree. Scale error is mostly per camera."""
        if len(self._measured) < _MIN_HISTORY:
            return None
        factors, sigmas = np.array(self._measured).T
        centre, count = np.median(factors), len(factors)
        # A robust standard deviation (20% outliers), inflated for small samples.
        spread = np.percentile(np.abs(factors - centre), 80) / 1.28 * (1 + 4 / count)
        if spread > _MAX_JITTER:
            return None
        jitter = max(spread**2 - np.median(sigmas) ** 2, _MIN_JITTER**2)
        return Evidence(float(centre), math.sqrt(jitter + np.median(sigmas) ** 2 / count))
