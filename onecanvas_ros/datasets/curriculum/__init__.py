"""OneCanvas's first training stage: 22 spatial tasks on synthetic boxes, with exact answers.

Everything here is in the canvas's own level axes: x right, y forward and z up from the origin.
"""

from onecanvas_ros.datasets.curriculum.host_scenes import Host, procedural_room
from onecanvas_ros.datasets.curriculum.samples import FAMILIES, ORIGIN, Sample, draw_sample

__all__ = ["FAMILIES", "ORIGIN", "Host", "Sample", "draw_sample", "procedural_room"]
