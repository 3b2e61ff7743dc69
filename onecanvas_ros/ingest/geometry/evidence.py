"""All that one camera's views have shown so far, for and against its geometry."""

import numpy as np

from onecanvas_ros.core.geometry import separation
from onecanvas_ros.ingest.geometry.axes_check import AxesCheck
from onecanvas_ros.ingest.geometry.causes import Explanation
from onecanvas_ros.ingest.geometry.floor_check import FloorCheck
from onecanvas_ros.ingest.geometry.floor_fit import fit_floor
from onecanvas_ros.ingest.geometry.trail import Break, Motion, Trail, View

_DOUBTFUL, _GROSS = 0.6, 0.5  # median fits


class Evidence:
    """Attributes:
    proven: the motions under which views have agreed, since they last broke off.
    awaited: those under which they have yet to agree again. Until then there is a fault.
    is_lasting: they have disagreed again and again, so it was no single event.
    explanation: of a disagreement that cannot be corrected, or not yet.
    """

    def __init__(self, axes_are_set: bool) -> None:
        self.trail = Trail()
        self.axes = AxesCheck(axes_are_set)
        self.floor = FloorCheck()
        self.proven = self.awaited = Motion.NONE
        self.is_lasting = False
        self.explanation: Explanation | None = None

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
        proven = self.proven | (Motion.DRIVE if self.floor.was_at_base else Motion.NONE)
        return proven == ~Motion.NONE and not self.is_doubtful

    @property
    def is_firm(self) -> bool:
        """Whether a fault is more than a bump, or a doubt that further views will settle."""
        return self.is_lasting or bool(self.explanation and self.explanation.is_proven)

    def add(self, view: View, knows_base_height: bool) -> Break | None:
        base_up = None if view.base_up is None else view.base_up @ view.pose[:3, :3]
        view.floor = fit_floor(view.surface, view.surface.up if base_up is None else base_up)
        if found := self.trail.add(view):
            self._note_break(view, found)
        self.proven |= view.proves
        self.confirm(view.proves)
        if len(self.trail.unbroken) > 6 and (self.agreement or 1) < _GROSS:
            self.distrust()
        if not self.axes.points_up:
            self.floor.knows_base_height |= knows_base_height
            self.floor.add(view, base_up, is_scale_right=Motion.DRIVE in self.proven)
        elif base_up is not None and Motion.TURN in view.proves:
            self.axes.settle()  # it does face the ceiling
        return found

    def confirm(self, motion: Motion) -> None:
        """Record that views agreed."""
        self.awaited &= ~motion
        self.is_lasting &= bool(self.awaited)

    def distrust(self) -> None:
        """Until views agree under every kind of motion."""
        self.awaited, self.is_lasting = ~Motion.NONE, True

    def _note_break(self, view: View, found: Break) -> None:
        self.floor.restart()
        self.proven = Motion.NONE
        breaks = sum(each.breaks and bool(each.fits) for each in self.trail.views[-10:])
        self.is_lasting |= breaks >= 3
        self.awaited |= Motion.LOOK | (
            found.motion & (~Motion.NONE if self.is_lasting else Motion.MOVE)
        )
        moved_m, turned_rad = separation(found.new_from_old @ view.pose, view.pose)
        if turned_rad > 0.04 and moved_m < 0.15:  # the robot was turned, or only its camera
            self.awaited |= Motion.AIM
