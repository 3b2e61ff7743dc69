"""Draws measured views as an image."""

import cv2
import numpy as np

from onecanvas_ros.views.measuring import MeasuredViews
from onecanvas_ros.views.projection import State, View

_PANEL_PX, _GAP_PX = 440, 20
_PAPER, _EMPTY, _UNKNOWN, _HATCH, _INK = (
    (232,) * 3,
    (255,) * 3,
    (205, 195, 230),
    (125, 95, 190),
    (0,) * 3,
)


def summary(views: MeasuredViews) -> str:
    if not views.stack:
        return "No count."
    least, most = views.stack.count_range
    size = " x ".join(f"{each:.2f}" for each in views.stack.box_m)
    count = least if least == most else f"{least} to {most}"
    return f"{count} {'box' if most == 1 else 'boxes'} of {size} m."


def _panel(view: View, scale: int) -> np.ndarray:
    # Farther surfaces are darker, so that steps show between boxes of one colour.
    distance_m = np.nan_to_num(view.distance_m, posinf=0)
    rgb = (view.rgb * (1 - 0.3 * distance_m / max(distance_m.max(), 0.1))[..., None]).astype("u1")
    rgb[view.state == State.EMPTY], rgb[view.state == State.UNKNOWN] = _EMPTY, _UNKNOWN
    rgb, state = (each.repeat(scale, axis=0).repeat(scale, axis=1) for each in (rgb, view.state))
    hatched = (np.indices(state.shape).sum(axis=0) % 8 == 0) & (state >= State.DOUBTFUL)
    rgb[hatched] = (rgb[hatched] + np.array(_HATCH)) // 2
    return rgb


def draw_views(views: MeasuredViews) -> np.ndarray:
    """uint8 RGB: the three side by side, at one scale."""
    named = {
        "Front": views.front,
        "Left (back to front)": views.left,
        "Top (front below)": views.top,
    }
    scale = _PANEL_PX // max(*views.front.state.shape, *views.top.state.shape)
    panels = [_panel(view, scale) for view in named.values()]
    bottom = 40 + max(len(each) for each in panels)
    image = np.full((bottom + 64, 3 * _PANEL_PX + 4 * _GAP_PX, 3), _PAPER, np.uint8)

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _INK, 1, cv2.LINE_AA)

    for at, (name, panel) in enumerate(zip(named, panels, strict=True)):
        left, (height, width) = _GAP_PX + at * (_PANEL_PX + _GAP_PX), panel.shape[:2]
        image[bottom - height : bottom, left : left + width] = panel
        metres = views.front.cell_m / scale
        write(f"{name}: {width * metres:.1f} x {height * metres:.1f} m", left, 26)
    write(summary(views), _GAP_PX, bottom + 26)
    legend = "White: seen to be empty. Violet: never seen. Hatched surface: behind unseen space."
    write(legend, _GAP_PX, bottom + 50)
    return image


def encode_views(views: MeasuredViews, suffix: str = ".png") -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(draw_views(views), cv2.COLOR_RGB2BGR))[1].tobytes()
