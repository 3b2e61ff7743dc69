"""Feeds memory from every camera and TF, and knows where the robot is and what time it is."""

import copy
import dataclasses
import logging
import re
from collections.abc import Mapping
from typing import TypeVar

from onecanvas_ros.core.errors import (
    GeometryError,
    NoFramesError,
    OneCanvasError,
    SensorError,
    StaleFramesError,
)
from onecanvas_ros.core.geometry import invert
from onecanvas_ros.core.records import Frame, Origin, Query, Selection
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.ingest.camera.feed import CameraFeed, KeyframeCandidate
from onecanvas_ros.ingest.camera.health import camera_problem
from onecanvas_ros.ingest.camera.stats import CameraStats
from onecanvas_ros.ingest.camera.sync import StampedPacket
from onecanvas_ros.ingest.depth_queue import BUSY, UNAVAILABLE, DepthRequest, Estimation
from onecanvas_ros.ingest.geometry_check import AgreementCheck
from onecanvas_ros.ingest.messages import TF, Packet
from onecanvas_ros.ingest.tf.buffer import REWIND_NS
from onecanvas_ros.ingest.tf.map_follower import MapFollower
from onecanvas_ros.ingest.tf.poses import Jump, Poses
from onecanvas_ros.ingest.topic_discovery import plan_cameras, plan_tf, with_lost_depth
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.map_anchor import MapAnchor

_log = logging.getLogger(__name__)
_MAX_NOTICES = 32
_E = TypeVar("_E", bound=OneCanvasError)


class Ingest:
    """Times named `now_s` come from any clock that advances as messages arrive."""

    def __init__(self, memory: Memory, estimation: Estimation | None = None) -> None:
        self.config = memory.config
        self.memory = memory
        self.estimation = estimation or Estimation(DepthFallback(self.config))
        self.poses = Poses(self.config.frames)
        self.mapping = MapFollower(self.poses, memory)
        self.cameras: dict[str, CameraFeed] = {}
        self.checks: dict[str, AgreementCheck] = {}
        self.tf_topic = "/tf"
        self.tf_tally = CameraStats()
        self.topic_error: SensorError | None = None  # why no camera was found
        self.notices: list[str] = []
        self.rewinds = self.jumps = self.clears = 0
        self._camera_frame = ""  # of the first keyframe: it tells which TF tree is this robot's

    def discover(
        self,
        types: Mapping[str, str],
        encodings: Mapping[str, str],
        scope: str = "/",
        live: bool = False,
    ) -> None:
        """Choose among the topics on offer. While none will do, the earlier choice stays.

        If `live`, more may be offered later, so a depth topic is worth waiting for.
        """
        plans = earlier = tuple(feed.plan for feed in self.cameras.values())
        try:
            found = plan_cameras(self.config, types, encodings, scope)
            plans = with_lost_depth(found, earlier, self.config, types)
            self.topic_error = None
        except SensorError as error:
            self.topic_error = error
        known = {feed.plan: feed for feed in self.cameras.values()}
        for plan in plans:
            if plan not in known:
                _log.info("Camera %r: %s", plan.name, ", ".join(plan.topics))
                known[plan] = CameraFeed(plan, self.config, self.poses, self.notice)
                for feed in self.cameras.values():
                    known[plan].take_calibration(feed)
                if not (plan.depth or live):
                    known[plan].do_without_depth()
        self.cameras = {plan.name: known[plan] for plan in plans}
        if TF in types.values() or self.config.frames.tf_topic:
            self.tf_topic = plan_tf(self.config, types, plans)

    @property
    def tf_topics(self) -> tuple[str, str]:
        return self.tf_topic, f"{self.tf_topic}_static"

    def topics(self) -> list[str]:
        """Every topic that `feed` has use for."""
        return [
            *self.tf_topics,
            *(each for feed in self.cameras.values() for each in feed.plan.topics),
        ]

    def feed(self, packet: Packet, now_s: float) -> None:
        if packet.topic in self.tf_topics:
            self._feed_tf(packet, now_s)
        for feed in self.cameras.values():
            if packet.topic in feed.plan.topics and (colour := feed.receive(packet, now_s)):
                self._check_timeline(feed, colour)
                feed.enqueue(colour)
        self.advance(now_s)

    def advance(self, now_s: float, final: bool = False) -> None:
        """Give up on what has waited too long; on everything that waits, if `final`."""
        for feed in self.cameras.values():
            for sighting in feed.advance(now_s, final):
                self._camera_frame = self._camera_frame or feed.frame
                self._remember(feed, sighting)
                self._collect(now_s)
        self._collect(now_s)

    def clear(self) -> None:
        self.clears += 1
        self.memory.clear()
        self.checks.clear()
        for name, feed in self.cameras.items():
            feed.restart(self.estimation.waiting(name))
        self.estimation.forget()

    def notice(self, text: str) -> None:
        """Warn, once, of something that does not stop frames."""
        if text not in self.notices and len(self.notices) < _MAX_NOTICES:
            self.notices.append(text)
            _log.warning("%s", text)

    def newest_ns(self) -> int:
        """The newest stamp of an image, or of the TF that carries a camera; 0 before any."""
        stamps_ns = [feed.newest_ns for feed in self.cameras.values()]
        stamps_ns += [self.poses.latest_ns(feed.frame) for feed in self.cameras.values()]
        return max((each for each in stamps_ns if each), default=0)

    def robot_origin(self, stamp_ns: int, now_s: float) -> Origin:
        """The base's position and heading, at the height of the highest camera."""
        self.require_frames(now_s)
        (x_m, y_m, z_m), yaw_rad = self.poses.robot(self._camera_frame, stamp_ns)
        if self.config.query.origin_height_m:
            z_m += self.config.query.origin_height_m
        else:
            live = [each for each in self.memory.keyframes if not each.restored]
            newest = {
                each.camera: each.fixed_from_camera[2, 3] for each in live or self.memory.keyframes
            }
            z_m = max(newest.values())
        return Origin.at((x_m, y_m, z_m), yaw_rad)

    def place(self, now_s: float) -> MapAnchor:
        """Where the memory and the robot are, for a save."""
        try:
            return self.mapping.place(self.robot_origin(self.newest_ns(), now_s))
        except OneCanvasError:
            return self.mapping.place(None)

    def select(self, query: Query, now_s: float) -> Selection:
        """Memory's selection, or a refusal that says what is wrong with the input."""
        self.require_frames(now_s)
        if fault := self.geometry_fault():
            raise GeometryError(fault.cause, fault.remedy)
        try:
            return self.memory.select(query)
        except StaleFramesError as error:
            for problem in self.problems(now_s):
                raise StaleFramesError(f"{error.cause} {problem.cause}", problem.remedy) from None
            raise

    def agreement(self, camera: str) -> float | None:
        """The share of shared surfaces on which a camera's recent keyframes agree."""
        return self.checks[camera].share if camera in self.checks else None

    def geometry_fault(self) -> GeometryError | None:
        faults = (
            self.with_camera_prefix(each.fault, name)
            for name, each in self.checks.items()
            if each.fault
        )
        return next(faults, None)

    def with_camera_prefix(self, error: _E, camera: str) -> _E:
        """With several cameras, a remedy must name the settings of the one at fault alone."""
        if len(self.cameras) > 1 or self.config.cameras:
            error = copy.copy(error)
            error.remedy = re.sub(r"\bcamera\.(?=\w)", lambda _: f"cameras.{camera}.", error.remedy)
        return error

    def geometry_doubts(self, unchecked: bool = True) -> list[str]:
        """Cameras whose geometry has no fault, but is not confirmed either."""
        doubts = []
        for name, check in self.checks.items():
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

    def problems(self, now_s: float) -> list[SensorError]:
        """Why frames are not arriving now."""
        if not self.cameras:
            return [self.topic_error] if self.topic_error else []
        found = [
            self.with_camera_prefix(problem, name)
            for name, feed in self.cameras.items()
            if (problem := camera_problem(feed.plan, feed.tally, now_s))
        ]
        found += [
            SensorError(
                f"No camera {name!r} is found; there is {', '.join(self.cameras)}.",
                f"Start its driver, or correct the settings under cameras.{name}.",
            )
            for name in self.config.cameras
            if name not in self.cameras
        ]
        return found

    def require_frames(self, now_s: float) -> None:
        if self.memory.keyframes:
            return
        for problem in self.problems(now_s):
            raise type(problem)(f"No frame is remembered. {problem.cause}", problem.remedy)
        if self.estimation.waiting() or not all(each.plan.depth for each in self.cameras.values()):
            raise NoFramesError(
                "No frame is remembered yet, as the first has yet to get its estimated depth.",
                "Ask again shortly. At the first start, the depth model is downloaded.",
            )
        raise NoFramesError(
            "No frame is remembered yet.", "Ask again once the camera has sent a frame."
        )

    def _feed_tf(self, packet: Packet, now_s: float) -> None:
        self.tf_tally.received[packet.topic] += 1
        try:
            events: list[SensorError | Jump] = [
                *self.poses.add(packet, packet.topic != self.tf_topic)
            ]
        except SensorError as error:
            events = [error]
        for each in events:
            if isinstance(each, SensorError):
                self.tf_tally.drop(each, now_s)
                continue
            _log.warning(
                "Odometry jumped: %s moved %.2f m and %.2f rad in %.3f s. Cleared %d remembered "
                "frames. If the robot is that fast, raise frames.max_speed_m_s.",
                *each,
                len(self.memory.keyframes),
            )
            self.jumps += 1
            self.clear()
        if self.mapping.follow() and self.poses.is_in_map:
            self.checks.clear()  # their views are of the map as it was

    def _check_timeline(self, feed: CameraFeed, colour: StampedPacket) -> None:
        back_ns = (feed.newest_ns or 0) - colour.stamp_ns
        if back_ns > REWIND_NS:
            _log.warning(
                "Time on %s ran back by %.1f s, as when a recording loops or a simulator restarts. "
                "Cleared %d remembered frames.",
                feed.plan.rgb,
                back_ns / 1e9,
                len(self.memory.keyframes),
            )
            self.rewinds += 1
            self.clear()
            # Other topics may be on either timeline by now; what is on the new one stays.
            between_ns = colour.stamp_ns + back_ns // 2
            self.poses.buffer.forget_later_than(between_ns)
            for each in self.cameras.values():
                each.forget_later_than(between_ns)

    def _collect(self, now_s: float) -> None:
        for request, outcome in self.estimation.collect():
            feed = self.cameras.get(request.frame.camera)
            if isinstance(outcome, Frame):
                pose = self.poses.fixed_from_odom @ outcome.fixed_from_camera
                frame = dataclasses.replace(outcome, fixed_from_camera=pose)
                self.memory.observe(frame, replace=not request.moved, late=True)
                if feed:
                    feed.tally.count_decoded(frame, kept=True)
            elif feed:
                if outcome.reason == UNAVAILABLE:
                    cause = (
                        f"{feed.missing_depth()}, and depth cannot be estimated. {outcome.cause}"
                    )
                    outcome = SensorError(cause, outcome.remedy, UNAVAILABLE)
                feed.tally.drop(outcome, now_s)
                if outcome.reason != BUSY:  # which has a newer keyframe behind it
                    feed.retract()

    def _remember(self, feed: CameraFeed, sighting: KeyframeCandidate) -> None:
        frame = sighting.frame
        if not sighting.changed:
            if not self.estimation.waiting(frame.camera):  # else it is not yet remembered
                self.memory.confirm(frame.stamp_ns)
            return
        frame = dataclasses.replace(
            frame, base=self.poses.base_below(feed.frame, frame, self.config.depth.base_height_m)
        )
        if not frame.has_depth:
            pose = invert(self.poses.fixed_from_odom) @ frame.fixed_from_camera
            in_odom = dataclasses.replace(frame, fixed_from_camera=pose)
            self.estimation.submit(DepthRequest(in_odom, sighting.moved))
            return
        # A resting camera updates its one keyframe, or passers-by would push out the whole room.
        self.memory.observe(frame, replace=not sighting.moved)
        if sighting.moved and self.config.memory.check_geometry:
            check = self.checks.setdefault(frame.camera, AgreementCheck(frame.camera))
            was_sound = check.fault is None
            check.add(sighting.as_mounted)
            if check.fault and was_sound:
                _log.warning("%s", self.with_camera_prefix(check.fault, frame.camera))
