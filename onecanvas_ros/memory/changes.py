"""Keeps what has appeared and what has gone.

Each change is stored with a keyframe, in that camera's frame. So it is moved, set aside, saved and
loaded with the memory. When that keyframe is evicted, another takes the change over.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from onecanvas_ros.core import limits
from onecanvas_ros.core.geometry import invert
from onecanvas_ros.core.records import Change, Keyframe, KeyframeImages
from onecanvas_ros.memory.differences import differences
from onecanvas_ros.memory.visibility import look_at

_POINTS = 128
_JOINED_M, _SAME_M = 0.2, 0.1
_ABOVE = 0.25  # height counts for less, since a thin leg or pole may not have been seen
_PASSING_NS = 10 * 10**9  # a thing that comes and goes within this, or the reverse, is no change
_VISIT_NS = 20 * 10**9


class Ledger:
    """The changes of some keyframes, in the fixed frame."""

    def __init__(self, keyframes: Iterable[Keyframe]) -> None:
        self._stored: dict[Change, tuple[KeyframeImages, Change]] = {
            each.moved(host.fixed_from_camera): (host.photo, each)
            for host in keyframes
            for each in host.changes
        }
        self.changes = list(self._stored)

    def reported(self) -> list[Change]:
        """Those that a second view has confirmed, and that lasted; the earliest first."""
        sure = [each for each in self.changes if each.is_confirmed]
        lasting = [each for each in sure if not any(_undoes(each, e) for e in self.changes)]
        return sorted(lasting, key=_order)

    def compare(self, older: Sequence[Keyframe], new: Keyframe, rested_ns: int = 0) -> None:
        for each in differences(older, new, rested_ns):
            if isinstance(each, Change):
                self._add(each.replace(points_m=_thinned(each.points_m)))
            else:
                self.changes = [e for e in self.changes if not _refutes(each, e, new)]

    def confirm(self, view: Keyframe, stamp_ns: int) -> bool:
        """A resting camera still sees what this keyframe shows. True if that is news."""
        held_s = (stamp_ns - view.stamp_ns) / 1e9
        held = {
            each: longer
            for each in self.changes
            if each.appeared and not each.is_confirmed and each.after.photo.jpeg is view.photo.jpeg
            if (longer := each.replace(held_s=held_s)).is_confirmed
        }
        self.changes = [held.get(each, each) for each in self.changes]
        return bool(held)

    def join_copies(self) -> None:
        changes, self.changes = self.changes, []
        for each in changes:
            self._add(each)

    def stored_in(self, keyframes: Sequence[Keyframe], limit: int) -> list[Keyframe]:
        """The keyframes with the newest `limit` of these changes, and a few that are in doubt."""
        reported = self.reported()
        doubtful = sorted((each for each in self.changes if each not in reported), key=_order)
        kept = [*reported[-limit:], *doubtful[-limits.DOUBTFUL_CHANGES :]] if limit else []
        hosts = {
            each.photo: each for each in keyframes if np.isfinite(each.fixed_from_camera[0, 0])
        }
        held: defaultdict[KeyframeImages, list[Change]] = defaultdict(list)
        for change in kept if hosts else ():
            photo, stored = self._stored.get(change, (None, change))
            if photo not in hosts:
                host = min(hosts.values(), key=lambda each: _apart(each, change.after))
                own = change if photo else _detached(change)
                photo, stored = host.photo, own.moved(invert(host.fixed_from_camera))
            held[photo].append(stored)
        return [
            each if set(held[each.photo]) == set(each.changes) else
            dataclasses.replace(each, changes=tuple(held[each.photo]))
            for each in keyframes
        ]  # fmt: skip

    def _add(self, new: Change) -> None:
        for old in [each for each in self.changes if _is_same_event(each, new)]:
            self.changes.remove(old)
            new = _joined(old, new)
        self.changes.append(new)


def _order(change: Change) -> tuple[bool, int]:
    return not change.after.restored, change.noticed_ns


def _apart(host: Keyframe, view: Keyframe) -> tuple[bool, int]:
    return host.restored != view.restored, abs(host.stamp_ns - view.stamp_ns)


def _gaps_m(one: Change, other: Change) -> np.ndarray:
    """Between their points; empty if they are plainly far apart."""
    (low_m, high_m), (other_low_m, other_high_m) = one.bounds_m, other.bounds_m
    if max(*(low_m - other_high_m)[:2], *(other_low_m - high_m)[:2]) > _JOINED_M:
        return np.empty((0, 0))
    return np.asarray(cdist(one.points_m * (1, 1, _ABOVE), other.points_m * (1, 1, _ABOVE)))


def _overlap(one: Change, other: Change) -> bool:
    near = _gaps_m(one, other) < _SAME_M
    return bool(near.size) and bool(max(near.any(axis=0).mean(), near.any(axis=1).mean()) > 0.6)


def _is_same_event(one: Change, other: Change) -> bool:
    """They touch, and each may have happened when the other did."""

    def began_before_end(first: Change, second: Change) -> bool:
        if first.before.restored != second.after.restored:  # perhaps of another clock
            return first.before.restored
        return first.before_ns < second.noticed_ns

    return (
        one.appeared == other.appeared
        and began_before_end(one, other)
        and began_before_end(other, one)
        and bool((_gaps_m(one, other) < _JOINED_M).any())
    )


def _refutes(view: Keyframe, change: Change, new: Keyframe) -> bool:
    """Whether a view from before a fresh change has its place as it is now."""
    is_fresh = abs(new.stamp_ns - change.after.stamp_ns) < _VISIT_NS
    is_before = (
        change.before_ns - view.stamp_ns >= 0
        and abs(change.before.stamp_ns - view.stamp_ns) < _VISIT_NS
    )
    if not (is_fresh and is_before):
        return False
    look = look_at(view, change.points_m, np.array(0.02))
    same, other = (look.shown, look.empty) if change.appeared else (look.empty, look.shown)
    return bool(same.mean() > 0.5 and other.mean() < 0.2)


def _undoes(one: Change, other: Change) -> bool:
    is_soon = abs(one.noticed_ns - other.noticed_ns) < _PASSING_NS
    return one.appeared != other.appeared and is_soon and _overlap(one, other)


def _joined(old: Change, new: Change) -> Change:
    """With the better pair of views. Someone who walks by is never twice in one place."""
    apart_s = abs(old.shown_in.stamp_ns - new.shown_in.stamp_ns) / 1e9
    best = new if new.area_m2 > old.area_m2 else old
    noticed_ns = min(old, new, key=_order).noticed_ns
    befores_ns = (each.before_ns for each in (old, new) if each.before_ns < noticed_ns)
    return best.replace(
        points_m=_thinned(np.concatenate([old.points_m, new.points_m])),
        before_ns=max(befores_ns, default=best.before_ns),
        noticed_ns=noticed_ns,
        held_s=max(old.held_s, new.held_s, apart_s if apart_s and _overlap(old, new) else 0),
    )


def _thinned(points_m: np.ndarray) -> np.ndarray:
    """Evenly over the space that they fill."""
    side_m = 0.03
    while len(points_m) > _POINTS:
        cells = np.floor((points_m - points_m.min(axis=0)) / side_m) @ (1, 2**16, 2**32)
        points_m, side_m = points_m[np.unique(cells, return_index=True)[1]], 1.3 * side_m
    return points_m


def _detached(change: Change) -> Change:
    """With copies of its photos, so that the features which a model holds for them are freed."""
    before, after = (
        dataclasses.replace(each, photo=dataclasses.replace(each.photo), changes=())
        for each in (change.before, change.after)
    )
    return change.replace(before=before, after=after)
