"""Finds the lines in colour images along which boxes meet."""

import numpy as np
from scipy import ndimage

from onecanvas_ros.views.occupancy import FACING, Cloud

_BIN_M = 0.01
_CLEAR, _FAINT = 0.55, 0.25  # shares of a line along which the colour changes


class Seams:
    """How clearly a line crosses a stack's flat faces, at each place along one of its axes.

    Only upright faces prove a seam, since tape runs along the top of a carton.
    """

    def __init__(self, body: Cloud, axis: int) -> None:
        self._start_m = body.points_m[:, axis].min()
        bins = np.rint((body.points_m[:, axis] - self._start_m) / _BIN_M).astype(int)
        facing = np.abs(body.normals) > FACING
        facing[:, axis] = False
        # A line that is seen at a grazing angle is smeared across the face.
        facing[np.abs(body.rays[:, axis]) > 0.94 * np.linalg.norm(body.rays, axis=1)] = False
        self._sides = _profile(body, bins, facing[:, 0] | facing[:, 1])
        tops = _profile(body, bins, facing[:, 2])
        self._anywhere = np.where(np.isnan(self._sides), tops, self._sides)

    def _at(self, profile: np.ndarray, lines_m: np.ndarray) -> np.ndarray:
        return profile.take(np.rint((lines_m - self._start_m) / _BIN_M).astype(int), mode="clip")

    def proven(self, lines_m: np.ndarray) -> np.ndarray:
        """Which of these lines were seen, provided that each of those is a clear seam."""
        return _seen_if_all(self._at(self._sides, lines_m), _CLEAR)

    def suggested(self, lines_m: np.ndarray) -> np.ndarray:
        """The same, with faint seams and those on top too."""
        return _seen_if_all(self._at(self._anywhere, lines_m), _FAINT)

    def deny(self, lines_m: np.ndarray) -> bool:
        return bool((self._at(self._sides, lines_m) < _FAINT).any())


def _seen_if_all(shares: np.ndarray, least: float) -> np.ndarray:
    return np.asarray(np.isfinite(shares) & ~(shares < least).any())


def _profile(body: Cloud, bins: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """0 where the faces are as plain as they ever are, 1 on a full line, and NaN where unseen."""
    shape = body.scan.max() + 1, bins.max() + 1
    at = np.ravel_multi_index((body.scan[chosen], bins[chosen]), shape)
    points, edges = (
        ndimage.correlate1d(np.bincount(at, each, np.prod(shape)).reshape(shape), (1, 1))
        for each in (None, body.on_edge[chosen])
    )
    # Each scan may place a seam a little differently.
    shares = ndimage.maximum_filter1d(edges / np.maximum(points, 12), 5)
    weights = ndimage.minimum_filter1d(points, 5)
    seen = weights.sum(axis=0) >= 12
    profile = (shares * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    plain = min(float(np.percentile(profile[seen], 20)), 0.9) if seen.any() else 0.0
    return np.where(seen, (profile - plain) / (1 - plain), np.nan)
