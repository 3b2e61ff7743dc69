"""The small pictures of a report. Each is named by its content, so that it is stored once."""

import io
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from onecanvas_ros.core.atomic_io import replace_file, writing
from onecanvas_ros.core.records import Answer, Keyframe, KeyframeImages
from onecanvas_ros.evaluation.fingerprints import digest
from onecanvas_ros.memory.canvas.placement import Canvas
from onecanvas_ros.memory.canvas.render import top_view
from onecanvas_ros.objects import render

_TOP_VIEW_PX = 360
_THUMBNAIL_PX = 128


class Pictures:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: weakref.WeakKeyDictionary[Canvas | KeyframeImages, str] = (
            weakref.WeakKeyDictionary()
        )

    def top_view(self, canvas: Canvas) -> str:
        if canvas not in self._names:
            self._names[canvas] = self._save(top_view(canvas, *[_TOP_VIEW_PX] * 2), _TOP_VIEW_PX)
        return self._names[canvas]

    def evidence(self, keyframes: Sequence[Keyframe], answer: Answer) -> str:
        return self.picture(
            render.top_view(keyframes, answer.origin, answer.evidence, _TOP_VIEW_PX)
        )

    def thumbnail(self, keyframe: Keyframe) -> str:
        if keyframe.photo not in self._names:
            self._names[keyframe.photo] = self._save(keyframe.photo.image, _THUMBNAIL_PX)
        return self._names[keyframe.photo]

    def picture(self, rgb: np.ndarray) -> str:
        return self._save(rgb, _TOP_VIEW_PX)

    def _save(self, rgb: np.ndarray, side_px: int) -> str:
        image, encoded = Image.fromarray(rgb), io.BytesIO()
        image.thumbnail((side_px, side_px))
        image.save(encoded, "WEBP", quality=55, method=2)
        name = f"{digest(encoded.getvalue())}.webp"
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
        replace_file(self._folder / name, [encoded.getvalue()], durable=False)
        return name
