"""Walks a recording once, and gives each question what the memory held at its time."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.errors import DatasetError, OneCanvasError
from onecanvas_ros.core.records import Method, Origin, Selection
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.ingest.replay import Replay
from onecanvas_ros.ingest.sources import default_origin, is_recording, take_whole
from onecanvas_ros.memory import Memory, archive

_PAST_THE_END_S = 0.1  # a duration that was rounded up still means the end


class Moment(NamedTuple):
    """`shown` is the refusal where the live node would have refused, as before the first frame."""

    question: Question
    shown: Selection | np.ndarray | OneCanvasError


def in_order_of_time(questions: Sequence[Question]) -> list[Question]:
    """Those of one time and origin come together, so that they share a prefill."""
    first: dict[Origin | None, int] = {}
    return sorted(
        questions,
        key=lambda each: (
            math.inf if each.at_s is None else each.at_s,
            first.setdefault(each.origin, len(first)),
        ),
    )


def walk(
    source: str | Path,
    questions: Sequence[Question],
    memory: Memory,
    on_progress: Callable[[float], None] = lambda share: None,
    on_doubts: Callable[[list[str]], None] = lambda doubts: None,
    method: Method = "canvas",
) -> Iterator[Moment]:
    """Fill an empty memory from any source, stopping at each question.

    A selection stays valid after the walk has gone on. Every time is checked before the first
    moment is given. At the end, `on_doubts` is told of any damage or unconfirmed geometry.
    """
    source, questions = Path(source).expanduser(), in_order_of_time(questions)
    if not is_recording(source):
        yield from _in_one_moment(source, questions, memory, method, on_progress)
        return
    with Replay(source, memory) as replay:
        duration_s = replay.recording.duration_s
        for each in questions:
            if (each.at_s or 0) > duration_s + _PAST_THE_END_S:
                raise DatasetError(
                    f"{each.where}: 'at' is {each.at_s:g} s, but {source} lasts "
                    f"{duration_s:.1f} s.",
                    "Give seconds from the recording's start, or nothing for its end.",
                )
        for each in questions:
            replay.play(each.at_s, lambda at_s: on_progress(at_s / max(duration_s, 1e-9)))
            try:
                moment = Moment(each, replay.select(each.origin, method))
            except OneCanvasError as error:
                moment = Moment(each, error)
            yield moment
        doubts = replay.geometry_doubts()
        on_doubts([*(each.cause for each in replay.recording.problems), *doubts])


def _in_one_moment(
    source: Path,
    questions: list[Question],
    memory: Memory,
    method: Method,
    on_progress: Callable[[float], None],
) -> Iterator[Moment]:
    for each in questions:
        if each.at_s is not None:
            is_saved = archive.is_saved_memory(source)
            what = "a saved memory, of one moment" if is_saved else "taken as a whole"
            raise DatasetError(
                f"{each.where}: 'at' is given, but {source} is {what}.",
                "Leave it out, or give a recording.",
            )
    take_whole(source, memory, None, on_progress)
    robot = None if all(each.origin for each in questions) else default_origin(source, memory)
    for each in questions:
        origin = each.origin or robot
        assert origin
        yield Moment(each, memory.select_from(origin, method))
