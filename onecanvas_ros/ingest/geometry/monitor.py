"""Lets frames into the memory, and takes them out again when the world contradicts them."""

import dataclasses
import logging
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.core.geometry import invert, separation
from onecanvas_ros.core.records import Frame, Keyframe
from onecanvas_ros.ingest.camera import rectify
from onecanvas_ros.ingest.camera.feed import CameraFeed, KeyframeCandidate
from onecanvas_ros.ingest.geometry.camera_check import CameraCheck
from onecanvas_ros.ingest.geometry.review import Mend
from onecanvas_ros.ingest.geometry.set_aside import SetAside
from onecanvas_ros.ingest.geometry.trail import Motion, View
from onecanvas_ros.ingest.tf.poses import Poses
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.memory.surfaces import Surface

_log = logging.getLogger(__name__)
_EVER_NS = 2**63


class GeometryMonitor:
    """Attributes:
    corrected: for each camera, what was wrong with it and the settings that would mend it.
    breaks: the latest reasons for which frames were set aside, and `break_count` of all.
    past_fault: the latest that was no passing doubt, unless a correction ended it.
    """

    def __init__(self, memory: Memory, poses: Poses) -> None:
        self.aside = SetAside(memory, poses)
        self.corrected: dict[str, GeometryError] = {}
        self.breaks: deque[str] = deque(maxlen=8)
        self.break_count = 0
        self.past_fault: GeometryError | None = None
        self._memory = memory
        self._poses = poses
        self._checks: dict[str, CameraCheck] = {}
        self._findings: dict[str, list[str]] = {}
        self._reported: set[str] = set()

    @property
    def fault(self) -> GeometryError | None:
        return self._poses.fault or next(
            filter(None, (each.fault for each in self._checks.values())), None
        )

    def follow(self, feeds: Mapping[str, CameraFeed]) -> None:
        """Call when the cameras may have changed."""
        for name, feed in feeds.items():
            if name not in self._checks or self._checks[name].feed is not feed:
                self._checks[name] = CameraCheck(feed, self._poses)
                self.corrected.pop(name, None)
                self._findings[name] = []
        self._checks = {name: self._checks[name] for name in feeds}

    def agreement(self, camera: str) -> float | None:
        return self._checks[camera].evidence.agreement

    def is_doubtful(self, camera: str) -> bool:
        return self._checks[camera].evidence.is_doubtful

    def doubts(self, unchecked: bool = True) -> list[str]:
        """What has no fault, but is not confirmed either."""
        doubts = []
        for name, check in self._checks.items():
            if check.evidence.is_doubtful and not check.fault:
                doubts.append(
                    f"The views of the camera {name!r} agree on only {self.agreement(name):.0%} "
                    "of shared surfaces. Check its calibration and the odometry."
                )
            elif unchecked and check.trail.views and not (check.evidence.is_checked or check.fault):
                doubts.append(
                    f"The geometry of the camera {name!r} is unchecked: that takes overlapping "
                    "views, both while driving and while turning."
                )
        if len(self.aside):
            doubts.append(
                f"{len(self.aside)} frames are set aside, until the robot's views match them."
            )
        return doubts

    def clear(self) -> None:
        """Faults and corrections stay, since they are of the robot and not of the memory."""
        self.aside.segments.clear()
        for each in self._checks.values():
            each.trail.clear()

    def on_jump(self, description: str, new_from_old: np.ndarray) -> None:
        self._break_off(description, _EVER_NS, _EVER_NS, None)
        self.aside.shift(new_from_old, by_odometry=True)
        for each in self._checks.values():
            each.trail.clear()

    def confirm(self, feed: CameraFeed) -> None:
        """A resting camera has seen nothing new."""
        check = self._checks[feed.plan.name]
        had_fault = check.fault
        check.evidence.confirm(Motion.LOOK)
        check.trail.look_up_tracks(feed.odom_from_camera)
        if had_fault:
            self._conclude()

    def check_pose(self, feed: CameraFeed, as_mounted: Frame) -> None:
        """All that can be checked of a frame without a sensor's depth."""
        has_base = self._poses.has_base(feed.frame)
        self._checks[feed.plan.name].evidence.axes.add(as_mounted.fixed_from_camera, has_base)

    def observe(self, feed: CameraFeed, candidate: KeyframeCandidate) -> None:
        check, frame = self._checks[feed.plan.name], candidate.as_mounted
        if not self._memory.config.memory.check_geometry:
            self.check_pose(feed, frame)
            self._memory.observe(candidate.frame, replace=not candidate.moved)
            return
        carrier, base = self._poses.mounts(feed.frame, frame.stamp_ns)
        pose = invert(self._poses.fixed_from_odom) @ frame.fixed_from_camera
        view = View(_surface(frame), pose, carrier, frame.stamp_ns, candidate.moved)
        view.base, view.base_up = candidate.frame.base, None if base is None else base[:3, 2]
        self._admit(check, view, frame, candidate.frame)
        check.trail.look_up_tracks(feed.odom_from_camera)
        if mend := check.review(view):
            self._mend(check, mend)
        self._conclude()

    def _admit(self, check: CameraCheck, view: View, as_mounted: Frame, upright: Frame) -> None:
        self.check_pose(check.feed, as_mounted)
        replace = not view.is_anchor
        if found := check.add(view):
            why = f"What the camera {upright.camera!r} sees contradicts its earlier views."
            self._break_off(why, found.until_ns, view.stamp_ns, check)
            self.aside.shift(found.new_from_old, by_odometry=False)
        # A resting camera updates its one keyframe, or passers-by would push out the whole room.
        keyframe = self._memory.observe(upright, replace)
        view.photo = dataclasses.replace(keyframe.photo)  # a copy, which holds no features
        turned_rad = separation(upright.fixed_from_camera, as_mounted.fixed_from_camera)[1]
        is_clockwise = upright.fixed_from_camera[:3, 1] @ as_mounted.fixed_from_camera[:3, 0] > 0
        view.turns = round(turned_rad / (np.pi / 2)) * (1 if is_clockwise else -1) % 4

    def _conclude(self) -> None:
        checks = self._checks.values()
        if all(each.may_rejoin for each in checks) and self.aside.rejoin():
            for each in checks:
                each.evidence.confirm(~Motion.NONE)
        if not (fault := self.fault):
            self._reported.clear()
        elif (gist := "".join(filter(str.isalpha, fault.cause))) not in self._reported:
            self._reported.add(gist)
            _log.warning("%s", fault)
        lasting = (each.fault for each in checks if each.evidence.is_firm)
        self.past_fault = next(filter(None, lasting), self.past_fault)
        in_use = {each.camera for each in self._memory.keyframes if not each.restored}
        self._memory.place.geometry_checked = not fault and all(
            each.evidence.is_checked for each in checks if each.feed.plan.name in in_use
        )

    def _break_off(self, why: str, until_ns: int, anew_ns: int, by: CameraCheck | None) -> None:
        """Set aside the frames up to one stamp, and drop the unsure ones before another."""
        taken = self._memory.take(lambda each: each.restored or each.stamp_ns < anew_ns)
        self.aside.keep([each for each in taken if each.restored or each.stamp_ns <= until_ns])
        for each in self._checks.values():
            if each is not by:
                each.trail.cut()
                each.feed.retract()
        if taken:
            self.break_count += 1
            self.breaks.append(why)
            if not self._reported:
                _log.warning("%s %d remembered frames are set aside.", why, len(taken))

    def _mend(self, check: CameraCheck, mend: Mend) -> None:
        feed, name, trail = check.feed, check.feed.plan.name, check.trail.views
        views, is_all_wrong = trail[mend.since :], not (mend.since and mend.what)
        since_ns = mend.right_until_ns + 1 if mend.right_until_ns else views[0].stamp_ns

        def is_wrong(from_ns: int) -> Callable[[Keyframe], bool]:
            return lambda each: (
                each.camera == name and not each.restored and each.stamp_ns >= from_ns
            )

        self._memory.take(is_wrong(0 if is_all_wrong else since_ns))
        self.aside.discard(is_wrong(since_ns if mend.since else 0))
        if not is_all_wrong or any(each.breaks for each in trail):
            # What is left may have been moved to fit the wrong frames.
            self.aside.keep(self._memory.take(lambda _: True))
            for each in self._checks.values():
                each.feed.retract()
        feed.correct(mend.correction)
        check.restart()
        for view in views:
            self._admit_again(check, view, mend)
        findings = self._findings[name]
        if mend.what:
            findings[:] = *findings[-2:], mend.what
        elif mend.is_retraction:
            del findings[-1:]
        if not findings:
            self.corrected.pop(name, None)
        elif mend.what or mend.is_retraction:
            self.past_fault = None
            settings = feed.correction.as_settings(feed.plan.config)
            self.corrected[name] = feed.plan.addressed(
                GeometryError(
                    f"The camera {name!r} is being corrected: {'; '.join(findings)}.",
                    f"To have it right from the start, set {settings}."
                    if settings
                    else "That undoes the earlier correction.",
                )
            )
            _log.warning("%s", self.corrected[name])

    def _admit_again(self, check: CameraCheck, old: View, mend: Mend) -> None:
        assert old.photo
        photo, change = old.photo, mend.correction
        pose, track = old.pose, old.track @ change.turn
        if change.time_offset_s:
            pose, track = old.pose_after(change.time_offset_s), np.full_like(track, np.nan)
        if not np.isfinite(pose).all():
            return
        depth_m = photo.depth_mm * np.float32(change.depth_scale / 1000)
        frame = Frame(full_image(photo), depth_m, photo.intrinsics, np.eye(4), old.stamp_ns)
        frame = dataclasses.replace(
            change.with_lens(rectify.turned(frame, -old.turns % 4)),
            fixed_from_camera=self._poses.fixed_from_odom @ pose @ change.turn,
            camera=check.feed.plan.name,
        )
        view = View(_surface(frame), pose @ change.turn, old.carrier, old.stamp_ns, old.is_anchor)
        view.base, view.base_up, view.track = old.base, old.base_up, track
        self._admit(
            check, view, frame, dataclasses.replace(check.feed.upright(frame), base=old.base)
        )


def _surface(frame: Frame) -> Surface:
    return Surface.of(frame.depth_m, frame.intrinsics, frame.rgb.shape, frame.fixed_from_camera)
