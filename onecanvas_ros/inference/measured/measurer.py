"""From a query to its measured answer."""

import logging
import math
import time
from collections.abc import Callable

from onecanvas_ros.core.change_question import asks_for_changes, span_s
from onecanvas_ros.core.errors import (
    CheckpointError,
    InvalidQueryError,
    NotMeasurableError,
)
from onecanvas_ros.core.quantities import find_quantity
from onecanvas_ros.core.records import (
    NOT_SEEN,
    Answer,
    PixelMark,
    Query,
    Selection,
    Timings,
    depth_source,
)
from onecanvas_ros.inference.measured.answers import TOLERANCE, Measured, changes, measure
from onecanvas_ros.inference.measured.scene import Scene
from onecanvas_ros.inference.questions.parser import QuestionParser
from onecanvas_ros.inference.questions.records import ParsedQuestion
from onecanvas_ros.inference.questions.words import join_words, read_side, singular, split_words
from onecanvas_ros.objects import Locator
from onecanvas_ros.objects.past import since_ns
from onecanvas_ros.objects.vocabulary import meaning_of

_log = logging.getLogger(__name__)


class Measurer:
    """It shares its locator's caches, so one thread at a time may use the two."""

    def __init__(self, locator: Locator, parser: QuestionParser) -> None:
        self.locator, self.parser = locator, parser

    def answer(
        self, query: Query, selection: Selection, on_progress: Callable[[float], None]
    ) -> Answer | None:
        """None where the model should answer instead.

        `on_progress` gets the share of frames searched. It is called often, and raises to stop.
        """
        config = self.locator.memory.config
        if (method := config.method(query.method)) != "auto":
            return self._answer(query, selection, on_progress) if method == "measured" else None
        try:
            answer = self._answer(query, selection, on_progress)
        except InvalidQueryError:
            return None
        except CheckpointError as error:
            _log.warning("The model answers, since measuring is not available. %s", error)
            return None
        return answer if answer.confidence >= config.query.min_confidence else None

    def load(self) -> None:
        """Fetch and load the models now, and not at the first query."""
        self.parser.load()
        self.locator.load()

    def _answer(
        self, query: Query, selection: Selection, on_progress: Callable[[float], None]
    ) -> Answer:
        started_s = time.perf_counter()
        marks_m = [each for each in query.marks if not isinstance(each, PixelMark)]
        if len(marks_m) < len(query.marks):
            raise NotMeasurableError("A mark is a pixel.", "Give points in the fixed frame.")
        scene = Scene(self.locator, selection, marks_m, on_progress)
        if asks_for_changes(query.question):
            from_ns = since_ns(0, span_s(query.question), selection.stamp_ns)
            measured = changes(
                self.locator.changes(from_ns, selection.origin, selection.remembered, on_progress)
            )
            text, seen_share = str(measured.value), float(scene.seen.mean())
            value, unit = math.nan, ""
        else:
            question = self.parser.parse(query.question)
            if not marks_m and any(each.mark is not None for each in question.references()):
                raise NotMeasurableError("The question points at something, but has no marks.")
            measured = measure(question, scene)
            text, seen_share = _in_words(question, measured), scene.seen_share(question.things[0])
            text = _choice(question, measured, query.question) if question.choices else text
            value, unit = (
                (math.nan, "") if isinstance(measured.value, str) else (measured.value, "m")
            )
            if question.kind == "count":
                value = float(measured.value)
        return Answer(
            question=query.question,
            text=text,
            value=value,
            unit=unit,
            origin=selection.origin,
            frames_used=len(selection.remembered),
            canvas_tokens=0,
            generated_tokens=0,
            newest_frame_age_s=selection.newest_frame_age_s,
            oldest_frame_age_s=max(selection.stamp_ns - selection.remembered[0].stamp_ns, 0) / 1e9,
            depth_source=depth_source(selection.remembered),
            timings=Timings(0.0, time.perf_counter() - started_s, 0.0, 0.0),
            cache_hit=False,
            truncated=False,
            model=self.locator.label,
            method="measured",
            confidence=float(measured.confidence),
            seen_share=seen_share,
            evidence=measured.evidence,
            geometry_checked=selection.geometry_checked,
        )


def _in_words(question: ParsedQuestion, measured: Measured) -> str:
    """A length is a bare number in the unit that was asked for, as the model gives it."""
    if isinstance(measured.value, str):
        return measured.value
    if not question.unit_m:
        return f"{measured.value:.2f} m"
    decimals = max(round(math.log10(question.unit_m)) + 2, 0)  # to about a centimetre
    return f"{measured.value / question.unit_m:.{decimals}f}"


def _choice(question: ParsedQuestion, measured: Measured, asked: str) -> str:
    """The letter of the option that agrees with the measurement."""
    value = measured.value
    if value == NOT_SEEN:
        return NOT_SEEN
    if isinstance(value, str):
        fitting = [letter for letter, text in question.choices if _says(question, text, value)]
    else:
        errors_m = {
            letter: abs(offered.number * offered.scale - value)
            for letter, text in question.choices
            if (offered := find_quantity(text, asked)) and offered.unit == "m"
        }
        fitting = [min(errors_m, key=errors_m.__getitem__)] if errors_m else []
        fitting = [each for each in fitting if errors_m[each] < 0.1 + 2 * TOLERANCE * value]
    if len(fitting) != 1:
        raise NotMeasurableError(
            f"The measured answer is {_in_words(question, measured)!r}, which is not one option.",
            "Ask without options.",
        )
    return fitting[0]


def _says(question: ParsedQuestion, option: str, answer: str) -> bool:
    if question.kind == "direction":
        return read_side(option)[0] == read_side(answer)[0]
    if question.kind == "count":
        return bool((offered := find_quantity(option, "")) and offered.number == int(answer))
    name = singular(join_words(w for w in split_words(option) if w not in ("a", "an", "the")))
    return (
        answer in (name, *meaning_of(name).prompts) if question.kind == "what" else answer == name
    )
