"""Watches one moving link of TF for steps that no robot makes."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import invert, pose_matrix
from onecanvas_ros.ingest.tf.buffer import REWIND_NS, Link

# A step that is no jump, however short its time.
_STEP_M, _STEP_RAD, _FASTEST_RAD_S = 0.3, 0.4, 10.0
_AT_ZERO = 0.1  # metres and radians
_SILENCE_S = 0.3
# Metres plus radians out and back, how many times, and within how many seconds: what only two
# publishers produce.
_ZIGZAGS = (0.08, 5, 2.0), (0.4, 2, 5.0)


class Jump(NamedTuple):
    """`new_from_old` is the change of the parent frame, if the child did not really move.

    It is None if the poses so far were not poses in the world at all.
    """

    description: str
    new_from_old: np.ndarray | None


class LinkWatch:
    def __init__(self, max_speed_m_s: float) -> None:
        self.has_moved = False
        self._max_speed_m_s = max_speed_m_s
        self._last: deque[Link] = deque(maxlen=2)
        self._mark: Link | None = None  # from which speed is measured
        self._fastest_m_s = 0.0
        self._usual_s = 0.0  # about the longest recent time between two samples
        self._smooth = np.zeros(7)  # the sum of its small steps
        self._detours: deque[tuple[int, float]] = deque(maxlen=64)
        self._jumps_ns: deque[int] = deque(maxlen=4)
        self._newest_ns = 0

    @property
    def keeps_jumping(self) -> bool:
        jumps_ns = self._jumps_ns
        return len(jumps_ns) == jumps_ns.maxlen and 0 <= self._newest_ns - jumps_ns[0] < 5 * 10**9

    @property
    def has_travelled(self) -> bool:
        """Whether it has come some way by small steps, unlike a map that relocalizes a robot."""
        return math.hypot(*self._smooth[:3]) + 2 * math.hypot(*self._smooth[3:]) > 0.2

    @property
    def is_zigzagging(self) -> bool:
        return any(
            sum(
                size > least and 0 <= self._newest_ns - at_ns < s * 1e9
                for at_ns, size in self._detours
            )
            >= count
            for least, count, s in _ZIGZAGS
        )

    def add(self, new: Link, child: str) -> Jump | None:
        assert new.stamp_ns is not None
        old = self._last[-1] if self._last else None
        if not old or old.parent != new.parent or _seconds(new, old) * 1e9 > REWIND_NS:
            self._last.clear()
            self._last.append(new)
            self._mark = new
            return None
        self._newest_ns, elapsed_s = new.stamp_ns, _seconds(old, new)
        moved_m, turned_rad = _apart(old, new)
        self.has_moved |= moved_m + turned_rad > 1e-6
        self._note_detour(new, moved_m + turned_rad)
        self._last.append(new)
        if elapsed_s <= 0:
            return None

        was_silent = bool(self._usual_s) and elapsed_s > max(_SILENCE_S, 3 * self._usual_s)
        self._usual_s = max(elapsed_s, 0.8 * self._usual_s)
        speed_m_s = self._max_speed_m_s
        if was_silent:
            speed_m_s = min(speed_m_s, max(1.5 * self._fastest_m_s, 0.5))
        at_zero = max(_apart(Link("", (0, 0, 0, 0, 0, 0, 1), 0), new)) < _AT_ZERO
        step = f"{new.parent} > {child} moved {moved_m:.2f} m and {turned_rad:.2f} rad"
        if was_silent and at_zero and max(moved_m, turned_rad) > _AT_ZERO:
            what = f"Odometry restarted: after {elapsed_s:.1f} s of silence, {step}, to zero."
        elif (
            moved_m > _STEP_M + speed_m_s * elapsed_s
            or turned_rad > _STEP_RAD + _FASTEST_RAD_S * elapsed_s
        ):
            what = f"Odometry jumped: {step} in {elapsed_s:.3f} s."
        else:
            self._note_motion(old, new, moved_m + turned_rad)
            return None
        self._mark = new
        self._jumps_ns.append(new.stamp_ns)
        return Jump(what, pose_matrix(new.pose) @ invert(pose_matrix(old.pose)))

    def _note_motion(self, old: Link, new: Link, size: float) -> None:
        assert self._mark
        if 0 < size < 0.3 and not self.has_travelled:
            step = np.subtract(new.pose, old.pose)
            self._smooth += step if np.abs(step).max() < 0.3 else 0  # q and -q are one turn
        if (elapsed_s := _seconds(self._mark, new)) > 0.5:
            speed_m_s = _apart(self._mark, new)[0] / elapsed_s
            self._fastest_m_s, self._mark = max(self._fastest_m_s, speed_m_s), new

    def _note_detour(self, new: Link, size: float) -> None:
        first, middle = self._last[0], self._last[-1]
        if size < _ZIGZAGS[0][0] / 2 or _seconds(first, new) > 0.25:
            return
        # A sample that comes late is behind the others, and still on the same way.
        late_s = max(_seconds(new, middle), _seconds(middle, first), 0)
        detour = sum(_apart(first, middle)) + size - sum(_apart(first, new))
        self._detours.append((self._newest_ns, detour - 2 * late_s * (self._fastest_m_s + 2)))


def _seconds(earlier: Link, later: Link) -> float:
    return ((later.stamp_ns or 0) - (earlier.stamp_ns or 0)) / 1e9


def _apart(first: Link, second: Link) -> tuple[float, float]:
    a, b = first.pose, second.pose
    alignment = abs(a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6])
    alignment /= math.hypot(*a[3:]) * math.hypot(*b[3:])
    return math.dist(a[:3], b[:3]), 2 * math.acos(alignment) if alignment < 1 - 1e-14 else 0.0
