"""The scale of estimated depth, from ORB features matched with earlier keyframes.

Plain triangulation would turn half a degree of error in odometry's heading into a tenth of the
depth. So the scale is fitted together with a correction of the relative pose, and the fit's own
uncertainty tells when the motion cannot give the scale.
"""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from onecanvas_ros.core.geometry import invert, lift_cells, sample_cells, separation, transform
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.scale_cue import Evidence, fused

_SIDE_PX, _CORNERS = 480, 700
_MAX_VIEWS, _PARTNERS = 32, 3  # keyframes
_LONGEST_PAUSE_NS = 60 * 10**9  # after a longer gap, odometry drift is unknown
_MIN_BASELINE_M = 0.12
_MIN_MATCHES, _MIN_AGREEING = 12, 0.4  # a count, and a share of all matches
_ENOUGH_MATCHES = 100
_CORNER_RAD = 0.004  # keypoint localization error
_POINT_ERROR = 0.07  # error of one point's depth, relative to the image's scale
_INDEPENDENT_POINTS = 8  # an estimate's errors are smooth, so more points do not average them out
_FACTORS = np.geomspace(0.35, 2.8, 48)
_MAX_SIGMA = 0.1


@dataclass(frozen=True)
class _View:
    rays: np.ndarray  # (N, 3) to each corner, with z = 1
    descriptors: np.ndarray
    fixed_from_camera: np.ndarray
    travel: np.ndarray  # cumulative metres and radians of camera motion


class Parallax:
    """Remembers the corners of one camera's recent keyframes."""

    def __init__(self) -> None:
        self._detector = cv2.ORB_create(_CORNERS, nlevels=5, edgeThreshold=16, fastThreshold=10)
        self._matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
        self._views: deque[_View] = deque(maxlen=_MAX_VIEWS)
        self._newest_ns = 0

    def evidence(self, frame: Frame) -> Evidence | None:
        """None without a baseline, or without enough corners that agree on one scale."""
        if abs(frame.stamp_ns - self._newest_ns) > _LONGEST_PAUSE_NS:
            self._views.clear()
        pose, self._newest_ns = frame.fixed_from_camera, frame.stamp_ns
        pixels, descriptors = self._corners(frame.rgb)
        travel, step = np.zeros(2), (math.inf, math.inf)
        if self._views:
            step = separation(self._views[-1].fixed_from_camera, pose)
            travel = self._views[-1].travel + step
        rays = frame.intrinsics.lift(pixels[:, 0], pixels[:, 1], np.ones(len(pixels)))
        view = _View(rays, descriptors, pose, travel)
        cells = (pixels[:, ::-1] + 0.5) * np.divide(frame.depth_m.shape, frame.rgb.shape[:2])
        depth_m = frame.depth_m[tuple(cells.astype(int).T)]
        known = np.isfinite(depth_m) & (depth_m > 0)

        cues = []
        for earlier in self._partners(frame) if known.sum() >= _MIN_MATCHES else ():
            own, theirs = self._matches(descriptors[known], earlier.descriptors)
            points_m = (rays[known] * depth_m[known, None])[own]
            earlier_from_own = invert(earlier.fixed_from_camera) @ pose
            if cue := _fit(
                points_m, earlier.rays[theirs], earlier_from_own, travel - earlier.travel
            ):
                cues.append(cue)
        if max(step) > 0.05:  # a parked camera must not push out the views that have a baseline
            self._views.append(view)
        if not cues or any(one.contradicts(other) for one in cues for other in cues):
            return None
        # The cues share this frame's depth, so fusing them does not reduce the uncertainty.
        return Evidence(fused(cues).log_factor, min(each.sigma for each in cues))

    def _corners(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 2) columns and rows in the image, and (N, 32) descriptors."""
        hw = np.array(rgb.shape[:2])
        size = np.maximum(np.rint(hw[::-1] * min(1, _SIDE_PX / hw.max())), 64).astype(int)
        grey = cv2.resize(
            cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size.tolist(), interpolation=cv2.INTER_AREA
        )
        corners, descriptors = self._detector.detectAndCompute(grey, None)
        if not corners:
            return np.empty((0, 2)), np.empty((0, 32), np.uint8)
        return (cv2.KeyPoint_convert(corners) + 0.5) * hw[::-1] / size - 0.5, descriptors

    def _partners(self, frame: Frame) -> list[_View]:
        """The earlier views with the best overlap and a useful baseline."""
        points_m = lift_cells(
            sample_cells(frame.depth_m, (6, 8)), frame.intrinsics, frame.rgb.shape[:2]
        )
        points_m = points_m[np.isfinite(points_m[..., 2])]
        scores = np.zeros(len(self._views))
        for index, view in enumerate(self._views):
            view_from_own = invert(view.fixed_from_camera) @ frame.fixed_from_camera
            baseline_m = np.linalg.norm(view_from_own[:3, 3])
            if baseline_m >= _MIN_BASELINE_M and len(view.rays) >= _MIN_MATCHES:
                moved_m = transform(view_from_own, points_m)
                shared, _ = frame.intrinsics.in_view(moved_m, frame.rgb.shape)
                parallax = baseline_m / points_m[shared, 2]
                scores[index] = (parallax * np.exp(-parallax / 0.25)).sum()
        return [self._views[index] for index in np.argsort(-scores)[:_PARTNERS] if scores[index]]

    def _matches(self, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """(2, M) indices of matches that pass Lowe's ratio test, which rejects repeated texture."""
        pairs = {
            best.trainIdx: best.queryIdx
            for best, second in self._matcher.knnMatch(own, theirs, k=2)
            if best.distance < min(0.8 * second.distance, 64)
        }
        spaced = math.ceil(len(pairs) / _ENOUGH_MATCHES) or 1
        return np.array([list(pairs.values()), list(pairs)], int)[:, ::spaced]


def _fit(
    points_m: np.ndarray, rays: np.ndarray, earlier_from_own: np.ndarray, travel: np.ndarray
) -> Evidence | None:
    """The factor on (M, 3) points that puts them on an earlier camera's (M, 3) rays."""
    if len(points_m) < _MIN_MATCHES:
        return None
    points_m, shift_m = points_m @ earlier_from_own[:3, :3].T, earlier_from_own[:3, 3]
    # Expected wheel odometry error over the motion between the two views.
    turn_rad, move_m = 0.005 + travel @ (0.003, 0.005), 0.01 + 0.01 * travel[0]
    prior = np.diag(np.array([np.inf, *[turn_rad] * 3, *[move_m] * 3]) ** -2.0)

    residuals, along, _ = _reproject(_FACTORS[:, None, None] * points_m, shift_m, rays)
    support = np.exp(-0.5 * _squared_errors(residuals, along, 2 * turn_rad + _CORNER_RAD)).sum(
        axis=1
    )
    state = np.array([math.log(_FACTORS[support.argmax()]), 0, 0, 0, 0, 0, 0])

    for slack_rad in turn_rad * np.array([2, 1, 0.5, 0, 0, 0]):
        turned_m = math.exp(state[0]) * points_m @ cv2.Rodrigues(state[1:4])[0].T
        residuals, along, by_point = _reproject(turned_m, shift_m + state[4:], rays)
        errors = _squared_errors(residuals, along, _CORNER_RAD + slack_rad)
        weights = np.maximum(1 - errors / 16, 0) ** 2  # Tukey biweight, to reject outliers
        if (errors < 9).sum() < max(_MIN_MATCHES, _MIN_AGREEING * len(errors)):
            return None
        jacobian = np.dstack([along, np.cross(turned_m[:, None], by_point), by_point])
        spread = _POINT_ERROR**2 * max(weights.sum() / _INDEPENDENT_POINTS, 1)
        covariance = _CORNER_RAD**2 * np.eye(2) + spread * along[:, :, None] * along[:, None]
        weighted = weights[:, None, None] * np.linalg.solve(covariance, jacobian)
        uncertainty = np.linalg.pinv(prior + np.einsum("nij,nik->jk", weighted, jacobian))
        state += uncertainty @ (np.einsum("nij,ni->j", weighted, residuals) - prior @ state)
        if not _FACTORS[0] < math.exp(min(state[0], 9)) < _FACTORS[-1]:
            return None  # the view moved far more or less than odometry says, as when wheels slip
    sigma = math.sqrt(uncertainty[0, 0])
    return Evidence(float(state[0]), sigma) if sigma < _MAX_SIGMA else None


def _reproject(
    turned_m: np.ndarray, shift_m: np.ndarray, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Reprojection residuals of (..., 3) points, and Jacobians by log depth and position."""
    points_m = turned_m + shift_m
    depth_m = np.maximum(points_m[..., 2:], 0.05)
    seen = points_m[..., :2] / depth_m
    by_point = np.concatenate([np.broadcast_to(np.eye(2), (*seen.shape, 2)), -seen[..., None]], -1)
    along = (turned_m[..., :2] - seen * turned_m[..., 2:]) / depth_m
    return rays[:, :2] - seen, along, by_point / depth_m[..., None]


def _squared_errors(residuals: np.ndarray, along: np.ndarray, sigma_rad: float) -> np.ndarray:
    """Squared Mahalanobis errors, allowing for depth error along the epipolar line."""
    explained = (residuals * along).sum(-1) ** 2 / (
        (along**2).sum(-1) + (sigma_rad / _POINT_ERROR) ** 2
    )
    return ((residuals**2).sum(-1) - explained) / sigma_rad**2
