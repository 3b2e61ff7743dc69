"""3ViewSense: answers from one picture, by first describing its front, left and top views."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError
from onecanvas_ros.core.quantities import read_quantity
from onecanvas_ros.core.records import (
    Answer,
    Origin,
    Query,
    Selection,
    Timings,
    checked_rgb,
    depth_source,
)
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.memory.seen import seen_by_bearing
from onecanvas_ros.model.checkpoint import read_views_checkpoint
from onecanvas_ros.model.hub import Source
from onecanvas_ros.views.measuring import measure_views
from onecanvas_ros.views.render_stack import sketch_stack
from onecanvas_ros.views.response_parser import BOX_SUFFIX, split_response
from onecanvas_ros.views.text import trimmed

if TYPE_CHECKING:
    from onecanvas_ros.model.image_model import ImageModel

_log = logging.getLogger(__name__)


class Reasoner:
    """Runs the checkpoint of `views.model`, which is loaded at the first question."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._model: ImageModel | None = None

    @cached_property
    def checkpoint(self) -> tuple[Source, dict[str, Any]]:
        return read_views_checkpoint(self.config.views.model)

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> "ImageModel":
        self._model = self._model or self._load()
        return self._model

    def _load(self) -> "ImageModel":
        source, known = self.checkpoint
        if known.get("generated_only"):
            _log.warning("%s knows generated pictures only, and guesses at others.", source.name)
        elif known.get("stage") not in ("vgr", "grpo"):
            _log.warning("%s has not been trained to reason from three views.", source.name)
        from onecanvas_ros.model.image_model import ImageModel

        return ImageModel.load(source, self.config.model)

    def ask(
        self,
        rgb: np.ndarray,
        question: str | Query,
        check: Callable[[], None] = lambda: None,
        on_text: Callable[[str], None] | None = None,
        views: str = "",
    ) -> Answer:
        """About an upright picture. Given `views`, the model goes on from those.

        The answer's `text` is empty if the model gave no final answer.
        """
        query = question if isinstance(question, Query) else Query(question)
        rgb, model = np.array(checked_rgb(np.asarray(rgb))), self.model
        check()
        started_s = time.perf_counter()
        image = model.encode(rgb)
        encoded_s = time.perf_counter()
        asked = query.question.strip() + BOX_SUFFIX * ("\\boxed" not in query.question)
        start = views and f"{views}\n"
        written = model.write(
            image,
            asked,
            start,
            query.max_new_tokens or self.config.views.max_new_tokens,
            check,
            on_text and (lambda text: on_text(start + text)),
        )
        response = split_response(start + written.text)
        # A box that was followed by more may have been a step on the way.
        text = response.answer if written.stopped else ""
        value, unit = read_quantity(text, query.question) if text else (math.nan, "")
        ended_s = time.perf_counter()
        return Answer(
            question=query.question,
            text=text,
            value=value,
            unit=unit,
            origin=Origin.at((0, 0, 0), 0),
            frames_used=1,
            canvas_tokens=len(image),
            generated_tokens=len(written.ids),
            newest_frame_age_s=0.0,
            oldest_frame_age_s=0.0,
            depth_source="none",
            timings=Timings(
                0.0, encoded_s - started_s, written.began_s - encoded_s, ended_s - written.began_s
            ),
            cache_hit=False,
            truncated=not written.stopped,
            model=model.label,
            views=response.views,
            reasoning=response.reasoning,
            method="three_view",
            confidence=written.probability if text else 0.0,
        )

    def answer(
        self,
        query: Query,
        selection: Selection,
        check: Callable[[], None] = lambda: None,
        on_text: Callable[[str], None] | None = None,
    ) -> Answer:
        """About the last keyframe of a selection that was made for a three-view query."""
        views, frames, source = "", 1, "none"
        if self.config.views.measured:
            found = measure_views(selection.keyframes, selection.origin)
            if not (found.text and found.stack and found.stack.text_gives_count):
                raise NoFramesError(
                    "The measured views do not determine a stack of boxes. " + found.note,
                    "See them with 'onecanvas views', or turn views.measured off.",
                )
            side = max(*found.stack.lowest.shape, int(found.stack.lowest.max()))
            taught: int = self.checkpoint[1].get("max_grid") or side
            if side > taught:
                raise InvalidQueryError(
                    f"The stack is {side} boxes across or high, and the model was taught {taught}.",
                    f"Its measured count is {found.stack.count}, as 'onecanvas views' gives it.",
                )
            views, frames, source = found.text, found.frames_used, depth_source(selection.keyframes)
            rgb = sketch_stack(trimmed(found.stack.lowest))
        else:
            rgb = full_image(selection.keyframes[-1].photo)
        return replace(
            self.ask(rgb, query, check, on_text, views),
            origin=selection.origin,
            frames_used=frames,
            newest_frame_age_s=selection.newest_frame_age_s,
            oldest_frame_age_s=selection.oldest_frame_age_s,
            depth_source=source,
            geometry_checked=selection.geometry_checked,
            seen_share=float(seen_by_bearing(selection.keyframes, selection.origin).mean()),
        )
