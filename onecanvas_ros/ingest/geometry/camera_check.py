"""One camera's evidence and its review, which both start anew with each correction."""

from collections import deque

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.geometry.evidence import Evidence
from onecanvas_ros.ingest.geometry.refusals import refusal
from onecanvas_ros.ingest.geometry.review import Mend, Review
from onecanvas_ros.ingest.geometry.trail import Break, Motion, View
from onecanvas_ros.ingest.tf.poses import Poses

_MOST_MENDS, _WITHIN_S = 4, 60  # past which no correction is holding


class CameraCheck:
    def __init__(self, feed: CameraFeed, poses: Poses) -> None:
        self.feed = feed
        self._poses = poses
        self._mended_ns: deque[int] = deque(maxlen=_MOST_MENDS)
        self._tilt: Correction | None = None  # made by the floor alone, and not yet confirmed
        self._trusts_floor = True
        self.restart()

    def restart(self) -> None:
        self.evidence = Evidence(axes_are_set=self.feed.plan.config.axes != "auto")
        self.trail = self.evidence.trail
        self._review = Review(self.evidence, self.feed, self._trusts_floor)

    @property
    def fault(self) -> GeometryError | None:
        return refusal(self.evidence, self.feed, self._poses)

    @property
    def may_rejoin(self) -> bool:
        """Whether its views agree with each other, even if its heading on the robot is in doubt."""
        evidence = self.evidence
        return not self.fault or (evidence.awaited == Motion.AIM and not evidence.explanation)

    def add(self, view: View) -> Break | None:
        feed = self.feed
        knows_base_height = feed.base_height_m >= 0 or self._poses.has_footprint(feed.frame)
        return self.evidence.add(view, knows_base_height)

    def review(self, view: View) -> Mend | None:
        mend = self._review.after(view)
        if self._tilt and self.evidence.is_checked:
            self._tilt = None
        elif self._tilt and (mend or self.evidence.explanation or self.evidence.is_lasting):
            # Other mistakes tilt the floor too, when the camera moves on the robot.
            self._trusts_floor, mend = False, Mend(self._tilt.inverse(), 0, is_retraction=True)
        if not mend:
            return None
        self._trusts_floor |= bool(mend.what)
        times = self._mended_ns
        if len(times) == _MOST_MENDS and 0 <= view.stamp_ns - times[0] < _WITHIN_S * 1e9:
            self.evidence.distrust()
            return None
        times.append(view.stamp_ns)
        now = self.feed.correction
        mend = mend._replace(correction=now.inverse().then(now.then(mend.correction).rounded()))
        self._tilt = mend.correction if mend.by_floor else None
        return mend
