"""Counts what became of a camera's messages."""

import logging
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.records import Frame

_log = logging.getLogger(__name__)
_WARN_EVERY_S = 30.0
_LASTING_S = 2.0
# Depth often runs slower than colour, so these are no fault while some images do pair.
_PAIRING_REASONS = ("no_depth", "unpaired")


@dataclass
class CameraStats:
    """Each colour image ends as one of: kept, skipped by the gate, or dropped for a reason."""

    received: Counter[str] = field(default_factory=Counter)  # by topic
    last_received_s: dict[str, float] = field(default_factory=dict)
    paired: int = 0
    kept: int = 0
    skipped: int = 0
    estimated: int = 0  # of those kept
    estimating: bool = False  # depth is absent now, and a model stands in for it
    drops: Counter[str] = field(default_factory=Counter)
    errors: dict[str, SensorError] = field(default_factory=dict)  # the newest for each reason
    # For each reason, how long it has kept every frame out, over all its spells.
    outage_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    pairing_gap_s: float = math.nan
    tf_lag_s: float = math.nan  # how far TF was behind the newest image when that arrived
    valid_depth_share: float = math.nan
    # For each reason that no frame has since got past: when its spell began, and its last drop.
    _spells: dict[str, tuple[float, float]] = field(default_factory=dict)
    _warned_s: dict[str, float] = field(default_factory=dict)

    def drop(self, error: SensorError, now_s: float) -> None:
        reason = error.reason
        self.drops[reason] += 1
        # A copy without the traceback, which would keep the images alive.
        self.errors[reason] = type(error)(error.cause, error.remedy, reason)
        began_s, last_s = self._spells.pop(reason, (now_s, now_s))
        self._spells[reason] = began_s, now_s
        self.outage_s[reason] += now_s - last_s
        expected = reason in _PAIRING_REASONS and now_s - began_s < _LASTING_S
        if not expected and now_s - self._warned_s.get(reason, -math.inf) > _WARN_EVERY_S:
            self._warned_s[reason] = now_s
            _log.warning("Dropped %d so far (%s): %s", self.drops[reason], reason, error)

    def count_pair(self, gap_s: float) -> None:
        self.paired += 1
        self.pairing_gap_s = gap_s
        self.end_pairing_spells()

    def end_pairing_spells(self) -> None:
        for reason in _PAIRING_REASONS:
            self._spells.pop(reason, None)

    def count_decoded(self, frame: Frame, kept: bool) -> None:
        self.kept += kept
        self.skipped += not kept
        self.estimated += frame.estimated
        if frame.has_depth and not frame.estimated:
            self.valid_depth_share = float(np.isfinite(frame.depth_m[::4, ::4]).mean())
        self._spells.clear()

    def current_failure(self) -> SensorError | None:
        """Why no frame is getting through, if that has lasted or none ever has."""
        lasting = [
            each for each, (began, last) in self._spells.items() if last - began > _LASTING_S
        ]
        if lasting or self.kept:
            return self.errors[lasting[-1]] if lasting else None
        likeliest = sorted(self._spells, key=lambda each: each not in _PAIRING_REASONS)
        return self.errors[likeliest[-1]] if likeliest else None
