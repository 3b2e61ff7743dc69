"""What the node knows, as messages that RViz and Foxglove can draw."""

import array
import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import MARK, Answer, Keyframe, Origin
from onecanvas_ros.memory.canvas.placement import Canvas
from onecanvas_ros.memory.canvas.render import panorama, token_colours
from onecanvas_ros.objects import LocatedObject
from onecanvas_ros.objects.formatting import printable
from onecanvas_ros.ros.conversions import fill_pose, to_point, to_vector

_ORANGE, _GREY, _RED = (1.0, 0.6, 0.1), (0.5, 0.5, 0.55), (1.0, 0.25, 0.25)
_BLUE, _GREEN, _WHITE = (0.3, 0.8, 1.0), (0.3, 0.95, 0.4), (1.0, 1.0, 1.0)
_FRUSTUM_M, _SEAM_M, _LETTER_M = 0.2, 3.0, 0.14
_FRUSTUM_EDGES = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_BOX_EDGES = np.concatenate(
    [pair for pair in combinations(_CORNERS, 2) if (pair[0] != pair[1]).sum() == 1]
)


def cloud(canvas: Canvas | None, header: Any) -> PointCloud2:
    """One point for each token, with its colour packed as RViz and PCL expect."""
    rows = np.zeros(len(canvas or ()), [("xyz", "<f4", 3), ("bgr", "u1", 3), ("alpha", "u1")])
    if canvas:
        rows["xyz"], rows["bgr"] = canvas.points_m, token_colours(canvas)[:, ::-1]
        rows["alpha"] = 255
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=[
            PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1)
            for at, name in enumerate(("x", "y", "z", "rgb"))
        ],
        point_step=rows.itemsize,
        row_step=rows.nbytes,
        data=array.array("B", rows.tobytes()),
        is_dense=True,
    )


def image(canvas: Canvas | None, header: Any) -> Image:
    pixels = panorama(canvas) if canvas else np.zeros((4, 8, 3), np.uint8)
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())
    return Image(
        header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data
    )


def markers(
    keyframes: Sequence[Keyframe],
    canvas: Canvas | None,
    located: Sequence[LocatedObject],
    answer: Answer | None,
    header: Any,
) -> MarkerArray:
    """Everything at once, in place of whatever was shown before."""
    shown = {each.photo for each in canvas.keyframes} if canvas else set()
    drawn = [
        _frusta("keyframes on the canvas", [k for k in keyframes if k.photo in shown], _ORANGE),
        _frusta("other keyframes", [k for k in keyframes if k.photo not in shown], _GREY),
    ]
    if canvas:
        # Longitude wraps on the half plane behind the origin.
        seam_m = [(0, 0, -1), (-_SEAM_M, 0, -1), (-_SEAM_M, 0, 1), (0, 0, 1), (0, 0, -1)]
        drawn += [
            _arrow("origin", canvas.origin, _ORANGE),
            _marker("seam", Marker.LINE_STRIP, _RED, (0.015, 0, 0), canvas.origin, seam_m),
        ]
    for each in located:
        box = Origin.at(each.position_m, each.heading_rad)
        caption = f"{each.label} {each.confidence:.0%}" + ("" if each.goal else " (no goal)")
        drawn += [
            _marker(
                "objects", Marker.LINE_LIST, _BLUE, (0.02, 0, 0), box, _BOX_EDGES * each.size_m
            ),
            _text("labels", [caption], box, each.size_m[2] / 2 + 0.15, _BLUE),
        ]
        drawn += [_arrow("goals", each.goal, _GREEN)] if each.goal else []
    if answer:
        lines = [f"Q: {answer.question.replace(MARK, '@')}", f"A: {answer.text}"]
        drawn.append(_text("answer", lines, answer.origin, 1.0, _WHITE))
    drawn = [each for each in drawn if each.points or each.type != Marker.LINE_LIST]
    drawn.insert(0, Marker(action=Marker.DELETEALL))
    for number, each in enumerate(drawn):
        each.header, each.id = header, number
    return MarkerArray(markers=drawn)


def _marker(
    name: str,
    kind: int,
    colour: tuple[float, float, float],
    scale: Sequence[float],
    pose: Origin,
    points_m: Iterable[Iterable[float]] = (),
) -> Marker:
    marker = Marker(
        ns=name,
        type=kind,
        color=ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0),
        scale=to_vector(scale),
        points=[to_point(each) for each in points_m],
        frame_locked=True,  # so that it stays with odom in a display of the map
    )
    fill_pose(marker.pose, pose)
    return marker


def _arrow(name: str, pose: Origin, colour: tuple[float, float, float]) -> Marker:
    return _marker(name, Marker.ARROW, colour, (0.5, 0.07, 0.07), pose)


def _text(
    name: str, lines: list[str], under: Origin, above_m: float, colour: tuple[float, float, float]
) -> Marker:
    x_m, y_m, z_m = under.position_m
    pose = Origin.at((x_m, y_m, z_m + above_m), 0)
    # RViz takes scale.x for the width of a space, which otherwise suits letters 1 m high.
    marker = _marker(name, Marker.TEXT_VIEW_FACING, colour, (_LETTER_M, 0, _LETTER_M), pose)
    marker.text = "\n".join(
        textwrap.fill(printable(each), 48, max_lines=6, placeholder=" ...") for each in lines
    )
    return marker


def _frusta(name: str, keyframes: Sequence[Keyframe], colour: tuple[float, float, float]) -> Marker:
    edges_m: list[np.ndarray] = []
    for each in keyframes:
        if math.isfinite(each.fixed_from_camera[0, 0]):
            height, width = each.photo.source_hw
            corners_m = each.photo.intrinsics.lift(
                np.array([0, 0, width, width, 0]),
                np.array([0, 0, 0, height, height]),
                _FRUSTUM_M * np.array([0, 1, 1, 1, 1]),
            )
            edges_m += list(transform(each.fixed_from_camera, corners_m)[_FRUSTUM_EDGES])
    return _marker(name, Marker.LINE_LIST, colour, (0.006, 0, 0), Origin.at((0, 0, 0), 0), edges_m)
