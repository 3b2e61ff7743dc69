"""Feeds memory from every camera and TF, and knows where the robot is and what time it is."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from onecanvas_ros.core.errors import (
    GeometryError,
    NoFramesError,
    OneCanvasError,
    SensorError,
    StaleFramesError,
    TransformError,
)
from onecanvas_ros.core.geometry import invert, separation
from onecanvas_ros.core.records import Frame, Keyframe, Origin
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.ingest.camera.decode import encoding_of
from onecanvas_ros.ingest.camera.feed import CameraFeed, KeyframeCandidate
from onecanvas_ros.ingest.camera.health import camera_problem
from onecanvas_ros.ingest.camera.stats import CameraStats
from onecanvas_ros.ingest.camera.sync import StampedPacket
from onecanvas_ros.ingest.camera_plan import CameraPlan
from onecanvas_ros.ingest.depth_queue import BUSY, UNAVAILABLE, DepthRequest, Estimation
from onecanvas_ros.ingest.geometry.monitor import GeometryMonitor
from onecanvas_ros.ingest.geometry.set_aside import PendingLoad, Segment
from onecanvas_ros.ingest.messages import POSE_TYPES, TF, Packet, frame_name
from onecanvas_ros.ingest.tf.buffer import REWIND_NS
from onecanvas_ros.ingest.tf.link_watch import Jump
from onecanvas_ros.ingest.tf.map_follower import MapFollower
from onecanvas_ros.ingest.tf.poses import Poses
from onecanvas_ros.ingest.topic_discovery import (
    plan_cameras,
    plan_poses,
    plan_probes,
    plan_tf,
    with_lost_depth,
)
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.archive import checked_placement
from onecanvas_ros.memory.map_anchor import MapAnchor

_log = logging.getLogger(__name__)
_MAX_NOTICES = 32
_LOOK_DUE_NS = 2 * 10**9  # a fast robot goes far between two keyframes


class Ingest:
    """Times named `now_s` come from any clock that advances as messages arrive.

    Other packages use its methods, `config`, `memory`, `tf_topics`, `probes` and `unheard`. The
    other attributes are for this package's reports.
    """

    def __init__(self, memory: Memory, estimation: Estimation | None = None) -> None:
        self.config = memory.config
        self.memory = memory
        self.estimation = estimation or Estimation(DepthFallback(self.config))
        self._start()
        self.tf_topics = "/tf", "/tf_static"
        self.tf_stats = CameraStats()
        self.topic_error: SensorError | None = None  # why no camera was found
        self.unheard: list[SensorError] = []  # why a chosen topic cannot be subscribed to
        self.probes: list[str] = []  # live image topics, of which it would see one message
        self.notices: list[str] = []
        self.rewinds = self.jumps = 0
        self.fed_s = 0.0  # when the newest message came
        self._encodings: dict[str, str] = {}

    def _start(self) -> None:
        self.poses = Poses(self.config.frames)
        self.mapping = MapFollower(self.poses, self.memory)
        self.cameras: dict[str, CameraFeed] = {}
        self.geometry = GeometryMonitor(self.memory, self.poses)
        self._camera_frame = ""  # of the first keyframe: it tells which TF tree is this robot's

    def restart(self) -> None:
        """For new settings of cameras or frames. What is remembered rejoins if it fits them."""
        self.geometry.aside.keep(self.memory.take(lambda _: True))
        waiting = [each for each in self.geometry.aside.segments if not each.by_map]
        self.estimation.forget()
        self._start()
        self.geometry.aside.segments = waiting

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
        plans = earlier = self.plans
        encodings = {**self._encodings, **encodings}
        self.probes = plan_probes(self.config, types, encodings, scope) if live else []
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
                known[plan] = CameraFeed(plan, self.config, self.poses, self._notice)
                for feed in self.cameras.values():
                    known[plan].take_calibration(feed)
                if not (plan.depth or live):
                    known[plan].do_without_depth()
            known[plan].plan = plan
        self.cameras = {plan.name: known[plan] for plan in plans}
        self.geometry.follow(self.cameras)
        self.poses.topics.offered = plan_poses(self.config, types, plans, scope)
        if TF in types.values() or self.config.frames.tf_topic:
            topic = plan_tf(self.config, types, plans)
            self.tf_topics = topic, f"{topic}_static"

    @property
    def plans(self) -> tuple[CameraPlan, ...]:
        return tuple(feed.plan for feed in self.cameras.values())

    @property
    def fixed_frame(self) -> str:
        """Empty until it has been found."""
        return self.poses.fixed

    def topics(self) -> list[str]:
        """Every topic that `feed` has use for."""
        cameras = (each for plan in self.plans for each in plan.topics)
        return [*self.tf_topics, *self.poses.wanted_topics, *cameras]

    def feed(self, packet: Packet, now_s: float) -> None:
        self.fed_s = now_s
        if packet.topic in self.tf_topics:
            self.tf_stats.received[packet.topic] += 1
            self._follow(self.poses.add(packet, packet.topic == self.tf_topics[1]), now_s)
        elif packet.msgtype in POSE_TYPES and packet.topic in self.poses.wanted_topics:
            self.tf_stats.received[packet.topic] += 1
            self._follow(self.poses.add_pose(packet), now_s)
        elif packet.topic in self.probes:
            self.probes.remove(packet.topic)
            with suppress(SensorError):
                self._encodings[packet.topic] = encoding_of(packet)
        for feed in self.cameras.values():
            for colour in feed.receive(packet, now_s) if packet.topic in feed.plan.topics else ():
                self._check_timeline(feed, colour)
                feed.enqueue(colour)
        self.advance(now_s)

    def advance(self, now_s: float, final: bool = False) -> None:
        """Give up on what has waited too long; on everything that waits, if `final`."""
        for feed in self.cameras.values():
            for colour in feed.flush() if final else ():
                feed.enqueue(colour)
            if self.poses.wanted_topics and feed.is_overdue(now_s, final):
                self._follow(self.poses.take_from_topic(feed.frame), now_s)
            for candidate in feed.advance(now_s, final):
                self._camera_frame = self._camera_frame or feed.frame
                self._remember(feed, candidate)
                self._collect(now_s)
        self._collect(now_s)

    def clear(self) -> None:
        self.memory.clear()
        self.geometry.clear()
        self._drop_waiting()

    def begin_load(
        self, keyframes: Sequence[Keyframe], place: MapAnchor, fixed_from_saved: np.ndarray | None
    ) -> PendingLoad:
        """To add a saved memory at a given pose, or else where the map puts it."""
        segment = Segment(keyframes, [np.eye(4)], is_loaded=True)
        if fixed_from_saved is None:
            segment.by_map = partial(self.mapping.fixed_from_saved, place)
        else:
            pose = checked_placement(fixed_from_saved)
            segment.guesses = [invert(self.poses.fixed_from_odom) @ pose]
        is_estimating = self.cameras and all(
            each.stats.estimating or not each.plan.depth for each in self.cameras.values()
        )
        verify = self.config.memory.check_geometry and not is_estimating
        return PendingLoad(self.memory, self.geometry.aside, segment, verify)

    def newest_ns(self) -> int:
        """The newest stamp of an image, or of the TF that carries a camera; 0 before any."""
        stamps_ns = [feed.newest_ns for feed in self.cameras.values()]
        stamps_ns += [self.poses.latest_ns(feed.frame) for feed in self.cameras.values()]
        return max((each for each in stamps_ns if each), default=0)

    def fixed_from(self, frame: str, stamp_ns: int) -> np.ndarray:
        """The pose of any TF frame, at about a stamp. An empty name is the fixed frame's."""
        return self.poses.recent(frame_name(frame) or self.poses.fixed, stamp_ns)

    def robot_origin(self, stamp_ns: int, now_s: float) -> Origin:
        """The base's position and heading, at the height of the highest camera."""
        self.require_frames(now_s)
        if fault := self.poses.fault:
            raise GeometryError(fault.cause, fault.remedy)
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

    def usable_origin(self, stamp_ns: int, now_s: float) -> Origin:
        """The robot's, unless the memory should not be asked."""
        origin = self.robot_origin(stamp_ns, now_s)
        self.require_usable(stamp_ns, now_s)
        return origin

    def place(self, now_s: float) -> MapAnchor:
        """Where the memory and the robot are, for a save."""
        try:
            place = self.mapping.place(self.robot_origin(self.newest_ns(), now_s))
        except OneCanvasError:
            place = self.mapping.place(None)
        place.geometry_checked = self.memory.place.geometry_checked
        return place

    def require_usable(self, stamp_ns: int, now_s: float, max_frame_age_s: float = 0.0) -> None:
        """Raise what is wrong with the input, if the memory should not be asked."""
        self.require_frames(now_s)
        self.require_sound()
        try:
            self.memory.age_s(stamp_ns, max_frame_age_s)
            self._require_recent_look(stamp_ns)
        except StaleFramesError as error:
            for problem in self.problems(now_s):
                raise StaleFramesError(f"{error.cause} {problem.cause}", problem.remedy) from None
            raise

    def require_sound(self) -> None:
        if fault := self.geometry.fault:
            raise GeometryError(fault.cause, fault.remedy)

    def problems(self, now_s: float) -> list[SensorError]:
        """Why frames are not arriving now."""
        if self.unheard:
            return self.unheard
        if not self.cameras:
            return [self.topic_error] if self.topic_error else []
        found = [
            feed.plan.addressed(problem)
            for feed in self.cameras.values()
            if (problem := camera_problem(feed.plan, feed.stats, now_s))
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
        self.require_sound()
        aside = f" {len(self.geometry.aside)} are set aside." * bool(self.geometry.aside.segments)
        for problem in self.problems(now_s):
            raise type(problem)(f"No frame is remembered.{aside} {problem.cause}", problem.remedy)
        if self.estimation.waiting() or not all(each.plan.depth for each in self.cameras.values()):
            raise NoFramesError(
                "No frame is remembered yet, as the first has yet to get its estimated depth.",
                "Ask again shortly. At the first start, the depth model is downloaded.",
            )
        raise NoFramesError(
            f"No frame is remembered yet.{aside}", "Ask again once the camera has sent a frame."
        )

    def _notice(self, text: str) -> None:
        """Warn, once, of something that does not stop frames."""
        if text not in self.notices and len(self.notices) < _MAX_NOTICES:
            self.notices.append(text)
            _log.warning("%s", text)

    def _follow(self, changes: Iterable[SensorError | Jump], now_s: float) -> None:
        """Act on what new poses have shown."""
        try:
            events = [*changes]
        except SensorError as error:
            events = [error]
        for each in events:
            if isinstance(each, SensorError):
                self.tf_stats.drop(each, now_s)
                continue
            if each.new_from_old is None:
                self._notice(each.description)
                self.clear()
            else:
                self.jumps += 1
                self.geometry.on_jump(each.description, each.new_from_old)
                self._drop_waiting()
        self.mapping.follow()

    def _drop_waiting(self) -> None:
        for name, feed in self.cameras.items():
            feed.restart(self.estimation.waiting(name))
        self.estimation.forget()

    def _require_recent_look(self, stamp_ns: int) -> None:
        gone_m = []
        for feed in self.cameras.values():
            if not feed.looked:
                continue
            if stamp_ns - feed.looked[0] < _LOOK_DUE_NS:
                return
            with suppress(TransformError):
                pose = invert(self.poses.fixed_from_odom) @ self.poses.recent(feed.frame, stamp_ns)
                gone_m.append(separation(feed.looked[1], pose)[0])
        if min(gone_m, default=0) > (allowed_m := self.config.query.max_frame_distance_m):
            raise StaleFramesError(
                f"The robot has gone {min(gone_m):.1f} m since its newest usable frame, over the "
                f"{allowed_m:g} m allowed.",
                "Check the camera, or raise query.max_frame_distance_m.",
            )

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
        needed = any(each.stats.estimating for each in self.cameras.values())
        for request, outcome in self.estimation.collect(needed):
            feed = self.cameras.get(request.frame.camera)
            if isinstance(outcome, Frame):
                pose = self.poses.fixed_from_odom @ outcome.fixed_from_camera
                frame = dataclasses.replace(outcome, fixed_from_camera=pose)
                self.memory.observe(frame, replace=not request.moved, late=True)
                if feed:
                    feed.stats.count_decoded(frame, kept=True)
            elif feed:
                if outcome.reason == UNAVAILABLE:
                    cause = (
                        f"{feed.missing_depth()}, and depth cannot be estimated. {outcome.cause}"
                    )
                    outcome = SensorError(cause, outcome.remedy, UNAVAILABLE)
                feed.stats.drop(outcome, now_s)
                if outcome.reason != BUSY:  # which has a newer keyframe behind it
                    feed.retract()

    def _remember(self, feed: CameraFeed, candidate: KeyframeCandidate) -> None:
        frame = candidate.frame
        if not candidate.changed:
            if not self.estimation.waiting(frame.camera):  # else it is not yet remembered
                self.memory.confirm(frame.stamp_ns, frame.camera)
                self.geometry.confirm(feed)
        elif frame.has_depth:
            self.geometry.observe(feed, candidate)
        else:
            self.geometry.check_pose(feed, candidate.as_mounted)
            pose = invert(self.poses.fixed_from_odom) @ frame.fixed_from_camera
            in_odom = dataclasses.replace(frame, fixed_from_camera=pose)
            self.estimation.submit(DepthRequest(in_odom, candidate.moved))
