"""A running check that overlapping keyframes agree about the surfaces that they share."""

import dataclasses
import logging
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from statistics import median

import cv2
import numpy as np

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.core.geometry import (
    BODY_FROM_OPTICAL,
    Pinhole,
    cell_normals,
    invert,
    lift_cells,
    sample_cells,
    separation,
    transform,
)
from onecanvas_ros.core.records import Frame, Keyframe
from onecanvas_ros.ingest.topic_discovery import CameraPlan

_log = logging.getLogger(__name__)
_GRID_HW = 36, 48
_LAGS = (1, 2, 4, 8)  # keyframes back; errors of scale show only over the longer baselines
_MIN_SHARED = 25  # points, below which two views say nothing about each other
_BACKGROUND = 0.65  # share of a view's far depth at which its background begins
_WINDOW, _MIN_JUDGED = 16, 5  # keyframes
_EXPLAINED, _DOUBTFUL, _GROSS = 0.9, 0.85, 0.45  # shares of shared points that agree
_MISPLACED = 0.6  # a saved memory that is off by 0.25 m and 3° still agrees on more than this
_CLEAR_GAIN = 0.2  # by which a correction must raise that share to count as the cause


@dataclasses.dataclass(frozen=True, eq=False)
class _View:
    cells_m: np.ndarray
    pinhole: Pinhole  # for the grid of cells
    fixed_from_camera: np.ndarray

    @classmethod
    def of(
        cls, depth_m: np.ndarray, camera: Pinhole, image_hw: tuple[int, ...], pose: np.ndarray
    ) -> "_View":
        pinhole = camera.scaled(_GRID_HW[1] / image_hw[1], _GRID_HW[0] / image_hw[0])
        return cls(sample_cells(depth_m, _GRID_HW), pinhole, pose)

    @classmethod
    def of_keyframe(cls, keyframe: Keyframe) -> "_View":
        photo = keyframe.photo
        return cls.of(
            photo.depth_mm / np.float32(1000),
            photo.intrinsics,
            photo.source_hw,
            keyframe.fixed_from_camera,
        )

    @cached_property
    def points_m(self) -> np.ndarray:
        """(N, 3) in the optical frame: the upright background.

        Floors and table tops agree under any motion along the ground, right or wrong. The
        foreground is where people are, and they do not agree under the right motion either.
        """
        points_m = lift_cells(self.cells_m, self.pinhole, _GRID_HW)
        upward = np.abs(cell_normals(points_m) @ self.fixed_from_camera[2, :3])
        points_m = points_m[2:-2, 2:-2][upward < 0.9]
        points_m = points_m[np.isfinite(points_m[:, 2])]
        far_m = np.percentile(points_m[:, 2], 90) if len(points_m) else 0.0
        return points_m[points_m[:, 2] > _BACKGROUND * far_m]

    @cached_property
    def bounds_m(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest and farthest depth around each cell."""
        near_m, far_m = (np.nan_to_num(self.cells_m, nan=fill) for fill in (1e3, 0.0))
        return cv2.erode(near_m, None), cv2.dilate(far_m, None)


def _compare(source: _View, target: _View) -> tuple[int, int]:
    """How many of the source's points the target confirms, and how many it sees through."""
    target_from_source = invert(target.fixed_from_camera) @ source.fixed_from_camera
    points_m = transform(target_from_source, source.points_m)
    inside, cells = target.pinhole.in_view(points_m, _GRID_HW)
    depth_m = points_m[inside, 2]
    # Room for sensor noise, and for odometry that is off by a tenth of the way. It has no fixed
    # part, which would favour any suspect that shrinks the scene.
    slack_m = 0.05 * depth_m + 0.1 * np.minimum(np.linalg.norm(target_from_source[:3, 3]), depth_m)
    known = np.isfinite(target.cells_m[cells])
    seen_through = known & (depth_m < target.bounds_m[0][cells] - slack_m)
    hidden = depth_m > target.bounds_m[1][cells] + slack_m
    return int((known & ~seen_through & ~hidden).sum()), int(seen_through.sum())


def _score(view: _View, others: list[_View]) -> float | None:
    """The mean share of agreement with the other views that overlap this one."""
    shares = []
    for other in others:
        agreed, refuted = np.add(_compare(view, other), _compare(other, view))
        if agreed + refuted >= _MIN_SHARED:
            shares.append(agreed / (agreed + refuted))
    return float(np.mean(shares)) if shares else None


def _rescaled(factor: float, view: _View) -> _View:
    return dataclasses.replace(view, cells_m=view.cells_m * np.float32(factor))


def _refocused(factor: float, view: _View) -> _View:
    lens = view.pinhole
    return dataclasses.replace(
        view, pinhole=Pinhole(lens.fx * factor, lens.fy * factor, lens.cx, lens.cy)
    )


def _reposed(change: Callable[[np.ndarray], np.ndarray], view: _View) -> _View:
    return dataclasses.replace(view, fixed_from_camera=change(view.fixed_from_camera))


# Usual mistakes: how to undo each in a view, its likely cause, and the remedy.
_SUSPECTS: list[tuple[Callable[[_View], _View], str, str]] = [
    *(
        (
            partial(_rescaled, factor),
            f"depth is about {1 / factor:.2g} times the scale of the odometry",
            f"Check the depth unit and the odometry's scale; try camera.depth_scale={factor:g}.",
        )
        for factor in (0.1, 0.2, 0.25, 0.3048, 0.5, 0.667, 1.5, 2, 4, 5, 10)
    ),
    *(
        (
            partial(_refocused, factor),
            f"the true focal length is about {factor:g} times that in CameraInfo",
            "Calibrate the camera at this resolution, or set camera.intrinsics.",
        )
        for factor in (0.5, 2)
    ),
    (
        partial(_reposed, lambda pose: pose @ BODY_FROM_OPTICAL),
        "the images carry a body frame (x forward), not an optical one",
        "Set camera.axes=body.",
    ),
    (
        partial(_reposed, lambda pose: pose @ invert(BODY_FROM_OPTICAL)),
        "the images' frame already has optical axes, and is turned a second time",
        "Set camera.axes=optical, or remove the extra rotation from TF.",
    ),
    (
        partial(_reposed, invert),
        "the camera's pose is published inverted",
        "Swap the parent and the child where that transform is made.",
    ),
]


def contradiction(present: Sequence[Keyframe], saved: Sequence[Keyframe]) -> float | None:
    """How little a saved memory agrees with present keyframes, if that is grossly little."""
    # Estimated depth is too rough to be held to a sensor's margins.
    others, scores = [_View.of_keyframe(each) for each in saved if not each.estimated], []
    measured = [each for each in present if not each.estimated]
    for view in map(_View.of_keyframe, measured[-_WINDOW:]):
        others.sort(
            key=lambda each: sum(separation(each.fixed_from_camera, view.fixed_from_camera))
        )
        scores.append(_score(view, others[:6]))
    share = _verdict(scores, 1)
    return share if share is not None and share < _MISPLACED else None


class GeometryChecks:
    """The checks of all cameras."""

    def __init__(self) -> None:
        self._checks: dict[str, AgreementCheck] = {}
        self._faults: dict[str, GeometryError | None] = {}

    @property
    def fault(self) -> GeometryError | None:
        return next(filter(None, self._faults.values()), None)

    def add(self, frame: Frame, plan: CameraPlan) -> None:
        check = self._checks.setdefault(plan.name, AgreementCheck(plan.name))
        check.add(frame)
        fault = check.fault and plan.addressed(check.fault)
        if fault and not self._faults.get(plan.name):
            _log.warning("%s", fault)
        self._faults[plan.name] = fault

    def clear(self) -> None:
        self._checks.clear()
        self._faults.clear()

    def agreement(self, camera: str) -> float | None:
        """The share of shared surfaces on which a camera's recent keyframes agree."""
        return self._checks[camera].share if camera in self._checks else None

    def doubts(self, unchecked: bool = True) -> list[str]:
        """Cameras whose geometry has no fault, but is not confirmed either."""
        doubts = []
        for name, check in self._checks.items():
            if check.is_doubtful:
                doubts.append(
                    f"The frames of the camera {name!r} agree on only {check.share:.0%} of shared "
                    "surfaces. Unless the place is crowded, check its clock against TF's, its "
                    "mounting and the odometry."
                )
            elif unchecked and check.share is None and not check.fault:
                doubts.append(
                    f"The geometry of the camera {name!r} is unchecked: too few views overlap."
                )
        return doubts


class AgreementCheck:
    """Judges one camera. Gross, lasting disagreement sets `fault`, until views agree again."""

    def __init__(self, camera: str) -> None:
        self.fault: GeometryError | None = None
        self._camera = camera
        self._views: deque[_View] = deque(maxlen=max(_LAGS))
        self._trials: deque[tuple[float | None, _View, list[_View]]] = deque(maxlen=_WINDOW)
        self._until_review = 0

    @property
    def share(self) -> float | None:
        """The median agreement of recent keyframes; None unless enough of them overlap."""
        scores = [score for score, _, _ in self._trials]
        share = _verdict(scores, _MIN_JUDGED)
        # Under a gross error a few views still overlap by chance, and those may well agree.
        few = 2 * scores.count(None) > len(scores)
        return None if few and (share or 0) >= _DOUBTFUL else share

    @property
    def is_doubtful(self) -> bool:
        share = self.share
        return not self.fault and share is not None and share < _DOUBTFUL

    def add(self, frame: Frame) -> None:
        view = _View.of(frame.depth_m, frame.intrinsics, frame.rgb.shape, frame.fixed_from_camera)
        earlier = [self._views[-lag] for lag in _LAGS if lag <= len(self._views)]
        # Two views from one place agree whatever is wrong.
        others = [
            each
            for each in earlier
            if max(separation(each.fixed_from_camera, view.fixed_from_camera)) > 0.25
        ]
        self._views.append(view)
        if not others:
            return
        self._trials.append((_score(view, others), view, others))
        self._until_review -= 1
        share = self.share
        if share is not None and share >= _DOUBTFUL:
            self.fault = None
        elif self._until_review <= 0 and (share is not None or len(self._trials) >= _WINDOW // 2):
            self._until_review = 4  # trying every suspect is too slow for each keyframe
            self.fault = self._diagnose(share) or self.fault

    def _diagnose(self, share: float | None) -> GeometryError | None:
        tried = [(self._share_after(undo), cause, remedy) for undo, cause, remedy in _SUSPECTS]
        judged = [each for each in tried if each[0] is not None]
        best, cause, remedy = max(judged, default=(0.0, "", ""))
        if share is None:
            # Views that hardly overlap prove nothing, unless one correction stands out in making
            # them fit: a bare wall fits at every scale.
            shares = sorted(each[0] or 0.0 for each in judged)
            as_sent = self._share_after(lambda view: view) or 0.0
            if len(shares) < 2 or shares[-1] < max(
                _EXPLAINED, median(shares) + _CLEAR_GAIN, as_sent + _CLEAR_GAIN
            ):
                return None
        elif (best or 0.0) < max(_EXPLAINED, share + _CLEAR_GAIN):
            if share >= _GROSS:
                return None
            cause = "its mounting in TF, its stamps, the odometry or frames.fixed is wrong"
            remedy = "View the depth cloud in RViz, in the fixed frame, while the robot moves."
        finding = (
            "hardly overlap" if share is None else f"agree on only {share:.0%} of shared surfaces"
        )
        return GeometryError(
            f"The frames of the camera {self._camera!r} {finding}. Most likely {cause}.",
            f"{remedy} To answer regardless, set memory.check_geometry=false.",
        )

    def _share_after(self, undo: Callable[[_View], _View]) -> float | None:
        sample = list(self._trials)[:: max(len(self._trials) // 8, 1)]
        undone = {each: undo(each) for _, view, others in sample for each in (view, *others)}
        scores = [
            _score(undone[view], [undone[each] for each in others]) for _, view, others in sample
        ]
        return _verdict(scores, 3)


def _verdict(scores: list[float | None], needed: int) -> float | None:
    known = [score for score in scores if score is not None]
    return median(known) if len(known) >= needed else None
