"""Weighs all the evidence about one camera, and decides to trust it, correct it or refuse."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, separation
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.geometry import causes
from onecanvas_ros.ingest.geometry.axes_check import AxesCheck
from onecanvas_ros.ingest.geometry.causes import Explanation, Suspect
from onecanvas_ros.ingest.geometry.floor_check import FloorCheck, is_level
from onecanvas_ros.ingest.geometry.floor_fit import fit_floor, shows_ranges
from onecanvas_ros.ingest.geometry.trail import (
    GOOD_FIT,
    POOR_FIT,
    Break,
    Motion,
    Trail,
    View,
    is_at_base,
)
from onecanvas_ros.ingest.tf.level import tilted_world
from onecanvas_ros.ingest.tf.poses import Poses

_DOUBTFUL, _GROSS = 0.6, 0.35  # median fits
_ODOMETRY_ERROR = 0.14  # in scale, which counts as drift
_WIDEST_YAW_RAD = math.pi / 4  # beyond it, odometry with a wrong sign is as likely
_MOST_MENDS, _WITHIN_S = 4, 60  # past which no correction is holding
_MOVE_ON = "Drive and turn the robot a little, so that its views can tell."


class Mend(NamedTuple):
    """The views from the index `since` on are to be remembered anew, with a further correction.

    `what` is empty if a fault has ended. Then, and if `since` is 0, older frames are wrong too.
    """

    correction: Correction
    since: int
    what: str = ""
    right_until_ns: int | None = None  # if later frames before `since` may be wrong as well


class CameraCheck:
    def __init__(self, feed: CameraFeed, poses: Poses) -> None:
        self.feed = feed
        self._poses = poses
        self._mended_ns: deque[int] = deque(maxlen=_MOST_MENDS)
        self.restart()

    def restart(self) -> None:
        """Forget all evidence, as when the frames are about to be corrected."""
        self.trail = Trail()
        self.axes = AxesCheck(is_settled=self.feed.plan.config.axes != "auto")
        self._floor = FloorCheck()
        self._proven = Motion.NONE  # under which views have agreed, since they last broke off
        self._awaited = Motion.NONE  # under which they have yet to agree again
        self._is_lasting = False  # whether they disagreed more than once
        self._explanation: Explanation | None = None
        self._refuted: dict[Suspect, list[View]] = {}
        self._reviewed, self._pause = -1, 1  # a view's number, and views to let pass after it

    @property
    def _knows_base_height(self) -> bool:
        return self.feed.base_height_m >= 0 or self._poses.has_footprint(self.feed.frame)

    @property
    def agreement(self) -> float | None:
        """The median fit of recent views; None unless enough of them overlap."""
        fits = [each for view in self.trail.unbroken[-12:] for each in view.fits.values()]
        fits = [each for each in fits if each >= 0]
        return float(np.median(fits)) if len(fits) >= 4 else None

    @property
    def is_doubtful(self) -> bool:
        return (agreement := self.agreement) is not None and agreement < _DOUBTFUL

    @property
    def is_checked(self) -> bool:
        proven = self._proven | (Motion.DRIVE if self._floor.was_at_base else Motion.NONE)
        return proven == ~Motion.NONE and not self.is_doubtful

    @property
    def is_passing(self) -> bool:
        """Whether the fault may be no more than a bump, or a doubt that more views will settle."""
        return not (self._is_lasting or (self._explanation and self._explanation.is_proven))

    @property
    def may_rejoin(self) -> bool:
        """Whether its views agree with each other, even if its heading on the robot is in doubt."""
        return not self.fault or (self._awaited == Motion.AIM and not self._explanation)

    def add(self, view: View) -> Break | None:
        base_up = None if view.base_up is None else view.base_up @ view.pose[:3, :3]
        view.floor = fit_floor(view.surface, view.surface.up if base_up is None else base_up)
        if found := self.trail.add(view):
            self._floor.restart()
            self._proven, self._pause = Motion.NONE, 0
            breaks = sum(each.breaks and bool(each.fits) for each in self.trail.views[-10:])
            self._is_lasting |= breaks >= 3
            self._awaited |= found.motion & (~Motion.NONE if self._is_lasting else Motion.MOVE)
            self._awaited |= Motion.LOOK
            moved_m, turned_rad = separation(found.new_from_old @ view.pose, view.pose)
            if turned_rad > 0.04 and moved_m < 0.15:  # the robot was turned, or only its camera
                self._awaited |= Motion.AIM
        self._proven |= view.proves
        self.confirm(view.proves)
        if not self.axes.points_up:
            self._floor.knows_base_height |= self._knows_base_height
            self._floor.add(view, base_up, is_scale_right=Motion.DRIVE in self._proven)
        elif base_up is not None and Motion.TURN in view.proves:
            self.axes.settle()  # it does face the ceiling
        return found

    def confirm(self, motion: Motion = Motion.LOOK) -> None:
        """Record that views agreed; by default, that a resting camera saw nothing new."""
        self._awaited &= ~motion
        self._is_lasting &= bool(self._awaited)

    def review(self) -> Mend | None:
        """Call after `add`. It looks for a cause, if the newest view calls for one."""
        view = self.trail.views[-1]
        mend = self._from_one_view(view) or self._refute(view) or self._from_motion(view)
        times = self._mended_ns
        if mend and len(times) == _MOST_MENDS and view.stamp_ns - times[0] < _WITHIN_S * 1e9:
            self._awaited, self._is_lasting = ~Motion.NONE, True
            return None
        if mend:
            times.append(view.stamp_ns)
        return mend and self._dated_by_floor(mend)

    def _dated_by_floor(self, mend: Mend) -> Mend:
        """A mistake in depth, focal length or tilt moves the floor, which shows when it began."""
        change, views = mend.correction, self.trail.views
        right = [at for at, each in enumerate(views) if is_at_base(each) and is_level(each)]
        up = views[-1].surface.up
        keeps_floor = change.depth_scale == change.focal_scale == 1 and not change.depth_is_range
        if (
            not right
            or views[right[-1]] is views[-1]
            or (keeps_floor and up @ change.turn[:3, :3] @ up > 0.999)
        ):
            return mend
        later = range(right[-1] + 1, len(views))
        since = next((at for at in later if views[at].floor), max(mend.since, later[0]))
        return mend._replace(since=since, right_until_ns=views[right[-1]].stamp_ns)

    def _from_one_view(self, view: View) -> Mend | None:
        views = self.trail.views
        since = views.index(self.trail.unbroken[0])
        if not (self._proven or self.feed.correction.depth_is_range) and shows_ranges(view.surface):
            return Mend(Correction(depth_is_range=True), since, causes.RANGES.describe(1))
        if self.axes.points_up and view.base:
            floor = fit_floor(view.surface, view.surface.up @ BODY_FROM_OPTICAL[:3, :3])
            turned = View(view.surface, view.pose, view.carrier, 0, True, view.base, floor)
            if is_at_base(turned):
                return Mend(Correction(turn=BODY_FROM_OPTICAL), 0, causes.AXES.describe(1))
        if self._floor.mount_tilt:
            turn, first, level = self._floor.mount_tilt
            degrees = math.degrees(separation(turn, np.eye(4))[1])
            return Mend(
                Correction(turn=turn),
                views.index(first) if first in views else since,
                f"it is tilted by {degrees:.0f}° from its mounting in TF, as the floor shows",
                level.stamp_ns if level else None,
            )
        return None

    def _refute(self, view: View) -> Mend | None:
        """A suspect goes only when new views agree in a way that it would not allow."""
        pairs, before = self.trail.pairs()
        own = pairs[:, 1] == len(self.trail.views) - 1
        if not (self._explanation and own.any()):
            return None
        for suspect, against in self._refuted.items():
            after = suspect.fits(self.trail.views, pairs[own], before[own])
            if causes.mended(before[own], after).any():
                against.clear()
            elif (
                causes.spoiled(before[own], after + 0.1) & (before[own] > causes.LOOSE_FIT)
            ).any():
                against.append(view)
        is_proven = self._explanation.is_proven
        if any(len(each) <= is_proven for each in self._refuted.values()):
            return None
        first = max((each[0] for each in self._refuted.values()), key=lambda each: each.number)
        self._explanation = None
        for each in self.trail.views:
            each.fits = {number: fit for number, fit in each.fits.items() if fit > GOOD_FIT}
        since = sum(each.number < first.number for each in self.trail.views)
        return Mend(Correction(), since) if is_proven else None

    def _from_motion(self, view: View) -> Mend | None:
        recent = [
            fit
            for each in self.trail.views
            if each.number > self._reviewed
            for fit in each.fits.values()
        ]
        is_due = view.number - self._reviewed > self._pause and view.fits
        if not (
            is_due
            and (any(each < causes.LOOSE_FIT for each in recent) or self._is_unsettled(recent))
        ):
            return None
        self._reviewed, self._pause = view.number, min(self._pause + 1, 3)
        self.trail.look_up_tracks(self.feed.odom_from_camera)
        if mend := self._from_floor_and_motion():
            return mend
        is_range = self.feed.correction.depth_is_range
        found = causes.explain(
            self.trail, [each for each in causes.CAUSES if not (is_range and each is causes.RANGES)]
        )
        if not found:
            if len(self.trail.unbroken) > 6 and (self.agreement or 1) < _GROSS:
                self._awaited, self._is_lasting = ~Motion.NONE, True
            return None
        views, best = self.trail.views[found.since :], found.suspects[0]
        # Motion cannot tell depth that is too large from odometry that is too small.
        for each in (each for each in found.suspects if each.cause is causes.SCALE):
            is_open = found.is_proven or not self._floor.was_at_base
            if is_open and (
                scale := _scale_by_floor(views, math.exp(each.value), self._floor.knows_base_height)
            ):
                return Mend(
                    Correction(depth_scale=scale), found.since, str(each), found.right_until_ns
                )
        if any(
            each.cause is causes.SCALE and abs(each.value) < _ODOMETRY_ERROR
            for each in found.suspects
        ):
            return None
        is_sure = found.is_proven and len(found.suspects) == 1 and best.cause is not causes.SCALE
        if best.cause is causes.YAW and abs(best.value) > _WIDEST_YAW_RAD:
            is_sure = False
        if is_sure and best.cause.correction:
            return Mend(
                best.cause.correction(views, best.value),
                found.since,
                str(best),
                found.right_until_ns,
            )
        if found.is_proven or not (self._explanation and self._explanation.is_proven):
            self._explanation, self._refuted = found, {each: [] for each in found.suspects}
        self._pause = 3 * found.is_proven
        return None

    def _from_floor_and_motion(self) -> Mend | None:
        """The scale that puts a misplaced floor at the base, if views agree under it too."""
        view, views, (pairs, before) = self._floor.misplaced, self.trail.views, self.trail.pairs()
        if not (view and view.floor and view.base):
            return None
        own = pairs[:, 0] > max(
            (at for at, each in enumerate(views) if is_at_base(each)), default=-1
        )
        scale = causes.usual_unit(view.base.below_camera_m / view.floor.below_camera_m)
        suspect, pairs, before = Suspect(causes.SCALE, math.log(scale)), pairs[own], before[own]
        if not own.any():
            return None
        after = suspect.fits(views, pairs, before)
        mended, spoiled = causes.mended(before, after).sum(), causes.spoiled(before, after).sum()
        is_left = (before < POOR_FIT) & ~(after > GOOD_FIT)
        if mended < 2 + 4 * spoiled + is_left.sum():
            return None
        return Mend(Correction(depth_scale=scale), 0, str(suspect))

    def _is_unsettled(self, fits: list[float]) -> bool:
        """Under a gross mistake, views may not overlap at all."""
        return bool(self._explanation or self._floor.misplaced) or not any(
            each > GOOD_FIT for each in fits
        )

    @property
    def fault(self) -> GeometryError | None:
        fault = self._explained() or self._tilted_world() or self._unexplained()
        return fault and self.feed.plan.addressed(fault)

    def _tilted_world(self) -> GeometryError | None:
        poses = self._poses
        if self._awaited:  # in a tilted world, views would still agree
            return None
        if self.axes.world_up is not None:
            by = "the axis about which the camera turns shows"
            return tilted_world(poses.buffer, poses.fixed, self.axes.world_up, by)
        if self._floor.world_up:
            up, view = self._floor.world_up
            up = (poses.fixed_from_odom @ view.pose)[:3, :3] @ up
            return tilted_world(poses.buffer, poses.fixed, up, "the floor and the walls show")
        return None

    def _explained(self) -> GeometryError | None:
        if not (found := self._explanation):
            return None
        best, name = found.suspects[0], self.feed.plan.name
        cause = f"The views of the camera {name!r} disagree."
        if not found.is_proven or len(found.suspects) > 1:
            likely = ", or that ".join(map(str, found.suspects[:3]))
            return GeometryError(f"{cause} It may be that {likely}.", _MOVE_ON)
        remedy = best.cause.remedy
        if best.cause is causes.SCALE and self._floor.was_at_base:
            remedy = "The floor lies at the base, so check the odometry's wheel size or scale."
        elif best.cause.correction:
            tried = self._settings(best.cause.correction(self.trail.views, best.value))
            remedy += f" If the odometry is right, set {tried}, under which these views agree."
        return GeometryError(f"{cause} Most likely {best}.", remedy)

    def _unexplained(self) -> GeometryError | None:
        name, view = self.feed.plan.name, self._floor.misplaced
        if self.axes.points_up:
            cause = (
                f"The z axis of {self.feed.frame!r}, the frame of {self.feed.plan.rgb}, points up. "
                "Either it is a body frame (x forward), or the camera faces the ceiling"
            )
            if self._poses.has_base(self.feed.frame):
                remedy = (
                    "Set camera.axes=body for the first, or camera.axes=optical for the second."
                )
                return GeometryError(f"{cause}.", remedy)
            return GeometryError(f"{cause}, or {self._poses.fixed!r} is tilted.", _MOVE_ON)
        if view and view.floor and view.base:
            seen_m, base_m = view.floor.below_camera_m, view.base.below_camera_m
            scale = Correction(depth_scale=causes.usual_unit(base_m / seen_m))
            remedy = "Drive the robot half a metre, so that its views can tell."
            if Motion.DRIVE in self._proven:
                remedy = "Driving shows the scale to be right, so check the rest."
            elif view.surface.up[1] < -0.3:  # else what looks level may be a wall
                remedy += (
                    f" If it is the depth, {self._settings(scale)} puts the floor at the base."
                )
            if seen_m > base_m:
                remedy += " If the base frame is that high, set depth.base_height_m."
            return GeometryError(
                f"The camera {name!r} sees the floor {abs(seen_m - base_m):.2f} m "
                f"{'under' if seen_m > base_m else 'above'} the robot's base. Either its depth "
                f"has {seen_m / base_m:.2g} times the true scale, or an offset, or "
                "its mounting in TF is wrong.",
                remedy,
            )
        if self._floor.slope_rad:
            return GeometryError(
                f"The camera {name!r} sees the floor slope against the walls in every direction, "
                f"by {math.degrees(self._floor.slope_rad):.0f}°, so its depth is distorted.",
                "Check its calibration, and its depth against a tape measure at 1 m and at 3 m.",
            )
        if self._is_lasting:
            return GeometryError(
                f"The views of the camera {name!r} keep contradicting each other, and no single "
                "usual mistake in its depth, mounting, stamps or odometry explains it.",
                "View the depth cloud in RViz, in the fixed frame, while the robot moves.",
            )
        if self._awaited:
            return GeometryError(
                f"What the camera {name!r} sees has just changed in a way that odometry does not "
                "account for: the robot was carried, its wheels slipped, the camera was knocked, "
                "or the odometry has stopped.",
                "Ask again in a second." if self._awaited == Motion.LOOK else _MOVE_ON,
            )
        return None

    def _settings(self, further: Correction) -> str:
        return self.feed.correction.then(further).as_settings(self.feed.plan.config)


def _scale_by_floor(views: list[View], scale: float, knows_base_height: bool) -> float | None:
    """A scale that motion suggests, made exact, if it also puts the floor at the base."""
    level = [each for each in views if is_at_base(each, scale, slack_m=0.1)]
    level = [each for each in level if each.floor and each.floor.is_lowest]
    if len(level) <= 1 + 2 * sum(map(is_at_base, views)):
        return None
    by_floor = np.median(
        [
            each.base.below_camera_m / each.floor.below_camera_m
            for each in level
            if each.base and each.floor
        ]
    )
    is_exact = knows_base_height or abs(by_floor / scale - 1) < 0.05
    return causes.usual_unit(float(by_floor) if is_exact else scale)
