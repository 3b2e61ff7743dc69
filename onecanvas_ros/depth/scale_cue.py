"""What one cue says about the scale of an estimated depth image."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Evidence(NamedTuple):
    """The natural logarithm of the depth correction factor, and its standard deviation."""

    log_factor: float
    sigma: float

    def contradicts(self, other: "Evidence") -> bool:
        return abs(self.log_factor - other.log_factor) > 3 * math.hypot(self.sigma, other.sigma)


def fused(cues: Sequence[Evidence]) -> Evidence:
    """The mean of independent cues, each weighted by its precision."""
    precision = sum(each.sigma**-2 for each in cues)
    return Evidence(
        sum(each.log_factor * each.sigma**-2 for each in cues) / precision, precision**-0.5
    )
