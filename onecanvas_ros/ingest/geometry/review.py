"""Decides from a camera's evidence whether to correct it, to suspect it, or to clear it."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, separation
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.geometry import causes
from onecanvas_ros.ingest.geometry.causes import Explanation, Suspect
from onecanvas_ros.ingest.geometry.evidence import Evidence
from onecanvas_ros.ingest.geometry.floor_check import is_level
from onecanvas_ros.ingest.geometry.floor_fit import fit_floor, shows_ranges
from onecanvas_ros.ingest.geometry.trail import GOOD_FIT, POOR_FIT, View, is_at_base

_ODOMETRY_ERROR = 0.14  # in scale, which counts as drift
_WIDEST_YAW_RAD = math.pi / 4  # beyond it, odometry with a wrong sign is as likely
_LONGEST_PAUSE = 3  # views between two searches, since each takes about 30 ms


class Mend(NamedTuple):
    """The views from the index `since` on are to be remembered anew, with a further correction.

    `what` is empty if a fault has ended or a correction is retracted. Then, and if `since` is 0,
    older frames are wrong too.
    """

    correction: Correction
    since: int
    what: str = ""
    right_until_ns: int | None = None  # if later frames before `since` may be wrong as well
    by_floor: bool = False  # a tilt that no motion has confirmed
    is_retraction: bool = False  # of such a tilt


class Review:
    """Unless it `trusts_floor`, it takes no tilt of the floor for one of the camera."""

    def __init__(self, evidence: Evidence, feed: CameraFeed, trusts_floor: bool) -> None:
        self.trusts_floor = trusts_floor
        self._evidence, self._trail, self._floor = evidence, evidence.trail, evidence.floor
        self._feed = feed
        self._against: defaultdict[Suspect, list[View]] = defaultdict(list)
        self._searched, self._pause = -1, 1  # a view's number, and views to let pass after it

    def after(self, view: View) -> Mend | None:
        """Call once a view has been added to the evidence."""
        mend = self._from_one_view(view) or self._refute(view)
        if not mend and self._is_search_due(view):
            self._searched, self._pause = view.number, min(self._pause + 1, _LONGEST_PAUSE)
            self._trail.look_up_tracks(self._feed.odom_from_camera)
            mend = self._from_floor_and_motion() or self._from_motion()
        return mend and _dated_by_floor(mend, self._trail.views)

    def _from_one_view(self, view: View) -> Mend | None:
        views, correction = self._trail.views, self._feed.correction
        since = views.index(self._trail.unbroken[0])
        is_open = not (self._evidence.proven or correction.ranges)
        if is_open and shows_ranges(view.surface):
            return Mend(Correction(ranges=1), since, causes.RANGES.describe(1))
        # Either its axes are wrong, or it faces the ceiling or lies on its side.
        way = -1 if correction.has_body_axes else 1
        is_on_its_side = way < 0 and abs(view.surface.up[0]) > 0.7 and not self._floor.was_at_base
        if (self._evidence.axes.points_up or is_on_its_side) and not self._evidence.proven:
            turn = np.linalg.matrix_power(BODY_FROM_OPTICAL, way)
            floor = fit_floor(view.surface, view.surface.up @ turn[:3, :3])
            if is_at_base(View(view.surface, view.pose, view.carrier, 0, True, view.base, floor)):
                return Mend(Correction(turn=turn), 0, causes.AXES.describe(way))
        if not (self._floor.mount_tilt and self.trusts_floor):
            return None
        turn, first, level = self._floor.mount_tilt
        degrees = math.degrees(separation(turn, np.eye(4))[1])
        return Mend(
            Correction(turn=turn),
            views.index(first) if first in views else since,
            f"it is tilted by {degrees:.0f}° from its mounting in TF, as the floor shows",
            level.stamp_ns if level else None,
            by_floor=True,
        )

    def _refute(self, view: View) -> Mend | None:
        """A suspect goes only when new views agree in a way that it would not allow."""
        found, views = self._evidence.explanation, self._trail.views
        pairs, before = self._trail.pairs()
        if not (found and (own := pairs[:, 1] == len(views) - 1).any()):
            return None
        for suspect in found.suspects:
            after = suspect.fits(views, pairs[own], before[own])
            is_spoiled = causes.spoiled(before[own], after + 0.1) & (before[own] > causes.LOOSE_FIT)
            if causes.mended(before[own], after).any():
                self._against[suspect].clear()
            elif is_spoiled.any():
                self._against[suspect].append(view)
        if any(len(self._against[each]) <= found.is_proven for each in found.suspects):
            return None
        first = max(self._against[each][0].number for each in found.suspects)
        self._evidence.explanation = None
        for each in views:
            each.fits = {number: fit for number, fit in each.fits.items() if fit > GOOD_FIT}
        since = sum(each.number < first for each in views)
        return Mend(Correction(), since) if found.is_proven else None

    def _is_search_due(self, view: View) -> bool:
        self._pause *= not view.breaks
        if view.number - self._searched <= self._pause or not view.fits:
            return False
        recent = [each for each in self._trail.views if each.number > self._searched]
        fits = np.array([fit for each in recent for fit in each.fits.values()])
        # Under a gross mistake, views may not overlap at all.
        is_poor = (fits < causes.LOOSE_FIT).any() or not (fits > GOOD_FIT).any()
        return bool(is_poor or self._evidence.explanation or self._floor.misplaced)

    def _from_floor_and_motion(self) -> Mend | None:
        """The scale that puts a misplaced floor at the base, if views agree under it too."""
        view, views, (pairs, before) = self._floor.misplaced, self._trail.views, self._trail.pairs()
        right = [at for at, each in enumerate(views) if is_at_base(each)]
        own = pairs[:, 0] > max(right, default=-1)
        if not (view and own.any()):
            return None
        scale = causes.usual_unit(_scale_to_base(view))
        suspect, pairs, before = Suspect(causes.SCALE, math.log(scale)), pairs[own], before[own]
        after = suspect.fits(views, pairs, before)
        mended, spoiled = causes.mended(before, after).sum(), causes.spoiled(before, after).sum()
        left = ((before < POOR_FIT) & ~(after > GOOD_FIT)).sum()
        if mended < 2 + 4 * spoiled + left:
            return None
        return Mend(Correction(depth_scale=scale), 0, str(suspect))

    def _from_motion(self) -> Mend | None:
        evidence = self._evidence
        ruled_out = causes.RANGES if self._feed.correction.ranges else causes.DEPTHS
        possible = [each for each in causes.CAUSES if each is not ruled_out]
        if not (found := causes.explain(self._trail, possible)):
            return None
        best = found.suspects[0]
        # Motion cannot tell depth that is too large from odometry that is too small.
        for each in (each for each in found.suspects if each.cause is causes.SCALE):
            if scale := self._scale_by_floor(found, math.exp(each.value)):
                correction = Correction(depth_scale=scale)
                return Mend(correction, found.since, str(each), found.right_until_ns)
            if abs(each.value) < _ODOMETRY_ERROR * (1 if found.is_proven else 1.5):
                return None
        is_ambiguous = best.cause is causes.SCALE or (
            best.cause is causes.YAW and abs(best.value) > _WIDEST_YAW_RAD
        )
        if found.is_clear and found.correction and not is_ambiguous:
            return Mend(found.correction, found.since, str(best), found.right_until_ns)
        if found.is_proven or not (evidence.explanation and evidence.explanation.is_proven):
            evidence.explanation = found
            self._against.clear()
        self._pause = _LONGEST_PAUSE * found.is_proven
        return None

    def _scale_by_floor(self, found: Explanation, scale: float) -> float | None:
        """A scale that motion suggests, made exact, if it also puts the floor at the base."""
        if self._floor.was_at_base and not found.is_proven:
            return None
        views = [each for each in self._trail.views[found.since :] if each.floor]
        level = [each for each in views if is_at_base(each, scale, slack_m=0.1)]
        level = [each for each in level if each.floor and each.floor.is_lowest]
        if len(level) <= 1 + 2 * sum(map(is_at_base, views)):
            return None
        by_floor = float(np.median([_scale_to_base(each) for each in level]))
        is_exact = self._floor.knows_base_height or abs(by_floor / scale - 1) < 0.05
        return causes.usual_unit(by_floor if is_exact else scale)


def _scale_to_base(view: View) -> float:
    assert view.base and view.floor
    return view.base.below_camera_m / view.floor.below_camera_m


def _dated_by_floor(mend: Mend, views: list[View]) -> Mend:
    """A mistake in depth, focal length or tilt moves the floor, which shows when it began."""
    change, up = mend.correction, views[-1].surface.up
    keeps_lens = change.depth_scale == change.focal_scale == 1 and not change.ranges
    right = [at for at, each in enumerate(views) if is_at_base(each) and is_level(each)]
    later = range(right[-1] + 1, len(views)) if right else ()
    if not later or (keeps_lens and up @ change.turn[:3, :3] @ up > 0.999):
        return mend
    since = next((at for at in later if views[at].floor), max(mend.since, later[0]))
    return mend._replace(since=since, right_until_ns=views[right[-1]].stamp_ns)
