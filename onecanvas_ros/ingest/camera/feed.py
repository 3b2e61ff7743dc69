"""One camera's pipeline: pair, wait for TF, gate, and only then decode."""

import dataclasses
import logging
import math
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.geometry import invert
from onecanvas_ros.core.records import Frame
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.decode import encoding_of, is_video
from onecanvas_ros.ingest.camera.frame_builder import FrameBuilder
from onecanvas_ros.ingest.camera.keyframe_gate import Gate, Verdict
from onecanvas_ros.ingest.camera.stats import CameraStats
from onecanvas_ros.ingest.camera.sync import Pairing, StampedPacket
from onecanvas_ros.ingest.camera.video_stream import VideoStream
from onecanvas_ros.ingest.camera_plan import NO_DEPTH, CameraPlan
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.ingest.tf.poses import Poses

_log = logging.getLogger(__name__)
# The most that one colour image adds to a silence of depth, so that a pause of both is none.
_LONGEST_STEP_NS = 10**9


@dataclasses.dataclass(frozen=True)
class KeyframeCandidate:
    frame: Frame  # upright; without depth if that is to be estimated
    as_mounted: Frame
    moved: bool  # from a new viewpoint, rather than that of the camera's newest keyframe
    changed: bool  # showing something that the newest keyframe does not


class CameraFeed:
    def __init__(
        self, plan: CameraPlan, config: Config, poses: Poses, notice: Callable[[str], None]
    ) -> None:
        self.plan = plan
        self.stats = CameraStats()
        self.frame = ""  # of the newest colour image
        self.encodings = ""  # of the first colour and depth images that were decoded
        self.newest_ns: int | None = None
        self.looked: tuple[int, np.ndarray] | None = None  # its last stamp and pose in odom
        self._config = config
        self._poses = poses
        self._builder = FrameBuilder(plan, poses, notice, config.depth.fallback)
        self._pairing = Pairing(config.sync, plan)
        self._video: VideoStream | None = None
        self._gate = Gate(config.memory)
        self._colours: deque[StampedPacket] = deque()
        self._pairs: deque[tuple[StampedPacket, list[StampedPacket]]] = deque()
        self._silence_ns = 0  # for which colour has come without depth
        self._silent_from_s = 0.0  # when the first such image arrived

    def take_calibration(self, earlier: "CameraFeed") -> None:
        """From a feed that this one replaces: a latched CameraInfo does not come a second time."""
        for topic, packet in earlier._builder.infos.items():
            if topic in self.plan.topics:
                self._builder.infos[topic] = packet

    @property
    def correction(self) -> Correction:
        return self._builder.correction

    @property
    def base_height_m(self) -> float:
        return self._config.depth.base_height_m

    def correct(self, further: Correction) -> None:
        self._builder.correction = self.correction.then(further).rounded()
        self.retract()

    def odom_from_camera(self, stamp_ns: int) -> np.ndarray:
        pose = self._builder.camera_pose(self.frame, stamp_ns)
        return np.asarray(invert(self._poses.fixed_from_odom) @ pose)

    def upright(self, frame: Frame) -> Frame:
        return self._builder.upright(frame)

    def do_without_depth(self) -> None:
        """Leave the depth to be estimated, until a depth image arrives."""
        if not self.stats.estimating:
            self.stats.estimating = True
            self.stats.end_pairing_spells()
            _log.warning("%s, so depth is estimated.", self.missing_depth())

    @property
    def ignores_depth(self) -> bool:
        return self.plan.config.depth == NO_DEPTH

    @property
    def cloud_failure(self) -> SensorError | None:
        return self._builder.clouds.failure

    def flush(self) -> list[StampedPacket]:
        """The colour images that a video's decoder still holds, at the end of a recording."""
        video, self._video = self._video, None
        return video.flush() if video else []

    def missing_depth(self) -> str:
        if self.cloud_failure and not self.stats.estimating:
            return f"{self.cloud_failure} So its depth is missing"
        if self.ignores_depth:
            return "camera.depth is set to none"
        if not self.plan.depth:
            return f"There is no depth image topic for {self.plan.rgb}"
        return f"{self.plan.depth} has been silent for {self._silence_ns / 1e9:.0f} s"

    def retract(self) -> None:
        """Call when the newest candidate is not remembered, so that another is taken."""
        self._gate.retract()

    def restart(self, with_estimator: int) -> None:
        """Forget the waiting images and the last viewpoint, as when memory is cleared."""
        if waiting := len(self._colours) + len(self._pairs) + with_estimator:
            self.stats.drops["cleared"] += waiting
        self._colours.clear()
        self._pairs.clear()
        self._gate, self.looked = Gate(self._config.memory), None

    def forget_later_than(self, stamp_ns: int) -> None:
        """After time ran backwards, let go of whatever is still on the old timeline."""
        self._pairing.forget_later_than(stamp_ns)
        self.newest_ns = None

    def receive(self, packet: Packet, now_s: float) -> list[StampedPacket]:
        """Take a message. Colour images are returned, to `enqueue` once their stamps are judged."""
        self.stats.received[packet.topic] += 1
        self.stats.last_received_s[packet.topic] = now_s
        if packet.topic not in (self.plan.rgb, *self.plan.depths):
            self._builder.infos[packet.topic] = packet
            return []
        if packet.topic != self.plan.rgb:
            # Any image will do: a stream that is there but wrong is to be mended, not replaced.
            if self.stats.estimating:
                _log.info("Depth is back on %s.", packet.topic)
            self._silence_ns, self.stats.estimating = 0, False
        try:
            stamp_ns, frame = packet.header()
            if stamp_ns <= 0:
                raise SensorError(
                    f"An image on {packet.topic} has a zero stamp.",
                    "Make the driver stamp images with their capture time.",
                    "zero_stamp",
                )
            if self.plan.is_on_camera(packet.topic):
                stamp_ns += round(self.plan.config.time_offset_s * 1e9)
            arrival = StampedPacket(packet, stamp_ns, frame, now_s)
            if packet.topic == self.plan.rgb:
                self._video = self._video or (VideoStream() if is_video(packet) else None)
                return self._video.decode(arrival) if self._video else [arrival]
            self._pairing.add_depth(arrival)
        except SensorError as error:
            self.stats.drop(error, now_s)
        return []

    def is_overdue(self, now_s: float, final: bool) -> bool:
        """Whether an image has used up half of the time, or of the room, that it has to wait."""
        waiting = [*self._colours, *(colour for colour, _ in self._pairs)]
        waited_s = now_s - min((each.arrived_s for each in waiting), default=now_s)
        crowded = 2 * len(waiting) > limits.WAITING_MESSAGES
        return bool(waiting) and (final or crowded or 2 * waited_s > self._config.sync.wait_s)

    def enqueue(self, colour: StampedPacket) -> None:
        if self.newest_ns is not None and colour.stamp_ns <= self.newest_ns:
            error = SensorError(
                f"An image on {self.plan.rgb} is stamped no later than the one before it.",
                "Check the driver's clock, and that only one node publishes the topic.",
                "out_of_order",
            )
            self.stats.drop(error, colour.arrived_s)
            return
        step_ns = colour.stamp_ns - (self.newest_ns or colour.stamp_ns)
        if not self._silence_ns:
            self._silent_from_s = colour.arrived_s
        self._silence_ns += min(step_ns, _LONGEST_STEP_NS)
        self.newest_ns = colour.stamp_ns
        self.frame = self._builder.named_frame(colour) or self.frame
        self._colours.append(colour)
        if latest_ns := self._poses.latest_ns(self.frame):
            self.stats.tf_lag_s = (colour.stamp_ns - latest_ns) / 1e9

    def advance(self, now_s: float, final: bool) -> Iterator[KeyframeCandidate]:
        """Move on every image that is ready or has waited long enough; all of them if `final`."""

        def may_wait(
            colour: StampedPacket, queued: int, wait_s: float = self._config.sync.wait_s
        ) -> bool:
            patient = now_s - colour.arrived_s <= wait_s
            return patient and queued <= limits.WAITING_MESSAGES and not final

        if self._config.depth.fallback and self._has_waited_enough(now_s):
            self.do_without_depth()
        while self._colours:
            colour, queued = self._colours[0], len(self._colours)
            undecided = not (self._pairing.is_decided(colour) or self.stats.estimating)
            if undecided and may_wait(colour, queued):
                break
            # If depth stays away, the image is still there to have it estimated.
            hold = undecided and self._config.depth.fallback and may_wait(colour, queued, math.inf)
            if not self._pair(colour, now_s, hold):
                break
            self._colours.popleft()

        while self._pairs:
            colour, depth = self._pairs[0]
            patient = may_wait(colour, len(self._pairs))
            try:
                placed = self._place(colour, depth, patient)
            except SensorError as error:
                if patient:
                    break
                self._pairs.popleft()
                self.stats.drop(error, now_s)
                continue
            self._pairs.popleft()
            if placed is None:
                self.stats.skipped += 1
                continue
            try:
                yield self._look(colour, depth, *placed)
            except SensorError as error:
                self.stats.drop(error, now_s)

    def _has_waited_enough(self, now_s: float) -> bool:
        wait_s = max(self._config.depth.wait_s, self._config.sync.wait_s)
        if self._colours and not self.plan.depth and now_s - self._colours[0].arrived_s > wait_s:
            return True
        # After a stall, a burst of colour images can be read ahead of their depth.
        is_burst = now_s - self._silent_from_s <= self._config.sync.wait_s
        return self._silence_ns > wait_s * 1e9 and not is_burst

    def _pair(self, colour: StampedPacket, now_s: float, hold: bool) -> bool:
        """False if the image has no depth, and is to be held."""
        try:
            depth = self._pairing.match(colour)
        except SensorError as error:
            if self.stats.estimating:
                self._pairs.append((colour, []))
            elif hold:
                return False
            elif self.plan.depth:
                self.stats.drop(error, now_s)
            else:
                self.stats.skipped += 1
            return True
        self.stats.count_pair(abs(depth[0].stamp_ns - colour.stamp_ns) / 1e9)
        self._pairs.append((colour, depth))
        return True

    def _place(
        self, colour: StampedPacket, depth: list[StampedPacket], patient: bool
    ) -> tuple[Verdict, np.ndarray, list[np.ndarray]] | None:
        """All that headers and TF can tell; None for a frame that the gate skips."""
        if self._gate.is_too_soon(colour.stamp_ns):
            return None
        self._builder.check_calibrated(patient and bool(depth))
        self.frame = self._builder.frame_of(colour)
        fixed_from_camera = self._builder.camera_pose(self.frame, colour.stamp_ns)
        self._poses.check_usable(self.frame, colour.stamp_ns)
        verdict = self._gate.judge(colour.stamp_ns, fixed_from_camera)
        if verdict is Verdict.SKIP:
            return None
        return verdict, fixed_from_camera, self._builder.colour_from_depths(colour, depth, patient)

    def _look(
        self,
        colour: StampedPacket,
        depth: list[StampedPacket],
        verdict: Verdict,
        fixed_from_camera: np.ndarray,
        colour_from_depths: list[np.ndarray],
    ) -> KeyframeCandidate:
        self._gate.start_interval(colour.stamp_ns)
        frame = self._builder.build(colour, depth, fixed_from_camera, colour_from_depths)
        if not self.encodings:
            images = [colour] if self.plan.clouds else [colour, *depth]
            self.encodings = ", ".join(encoding_of(each.packet) for each in images)
        changed = self._gate.admit(frame, verdict, fixed_from_camera)
        if frame.has_depth or not changed:  # any other is counted once its depth has been estimated
            self.stats.count_decoded(frame, changed)
        self.looked = colour.stamp_ns, invert(self._poses.fixed_from_odom) @ fixed_from_camera
        base = self._poses.base_below(self.frame, frame, self.base_height_m) if changed else None
        upright = dataclasses.replace(self.upright(frame), base=base)
        return KeyframeCandidate(upright, frame, verdict is Verdict.NEW_VIEWPOINT, changed)
