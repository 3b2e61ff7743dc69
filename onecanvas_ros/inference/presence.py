"""Keeps the model from answering about what is not there, or from across the canvas's seam."""

import logging
import math
import re
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.background import Job, JobThread
from onecanvas_ros.core.errors import DownloadError, NotMeasurableError
from onecanvas_ros.core.records import NOT_SEEN, Origin, PixelMark, Query, Selection
from onecanvas_ros.inference.questions.parser import QuestionParser
from onecanvas_ros.inference.questions.records import ParsedQuestion, if_not_seen
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.model.question_templates import QuestionTemplates
from onecanvas_ros.objects.vocabulary import meaning_of

_log = logging.getLogger(__name__)
FIRM = 0.75  # the probability of a "no" that overrules the answer
_SEAM_RAD = math.radians(30)  # to each side of straight behind
_PATIENCE_S = 10.0
_MOST_NAMES = 6
_OPEN_QUESTION = "Is there a {thing} in the scene? Answer yes or no."
_ROOM_SIZE = re.compile(
    r"(what is the (size|area) of|how (big|large) is) (this|the) room(,? in square \w+)?\??", re.I
)
_TAUGHT_QUESTION = "Is there a {thing}?"


class Checks(NamedTuple):
    """Yes-or-no questions about what a question takes for granted, and the answer after a no."""

    questions: tuple[str, ...] = ()
    if_absent: str = NOT_SEEN


class QuestionReader:
    """Without the parser's model, as on a robot that never had a network, nothing is checked."""

    def __init__(self, parser: QuestionParser | None) -> None:
        self._parser = parser
        self._loading: Job[bool] | None = None
        self._read = lru_cache(maxsize=256)(self._parse)
        self._open_checks = lru_cache(maxsize=256)(self._checks_by_parser)

    def checks(self, question: str) -> Checks:
        return self._open_checks(question) if self._is_ready() else Checks()

    def is_same_anywhere(self, question: str) -> bool:
        """Whether its answer is the same from anywhere in a room."""
        if _ROOM_SIZE.fullmatch(question.strip()):
            return True
        parsed = self._read(question) if self._is_ready() else None
        if not parsed or parsed.facing or parsed.standing_at:
            return False
        for each in parsed.references():
            is_placed = each.relation or each.pick or each.within_m is not None
            if each.side or not each.name or (is_placed and not each.anchor):
                return False
        if parsed.kind in ("distance", "nearest", "farthest"):
            return parsed.anchor is not None
        return parsed.kind in ("count", "size", "width", "height", "top")

    def facing_marks(self, query: Query, selection: Selection) -> Selection:
        """Turned so that no mark lies at the seam, unless the answer depends on the heading."""
        if not (bearings_rad := _marks_at_seam(query, selection)):
            return selection
        parsed = self._is_ready() and self._read(query.question)
        if not parsed or parsed.kind in ("direction", "where_seen") or parsed.facing:
            return selection
        if any(each.side for each in parsed.references()):
            return selection
        # The seam goes into the middle of the widest gap between the marks.
        gaps_rad = np.diff(bearings_rad, append=bearings_rad[0] + math.tau)
        turn_rad = bearings_rad[gaps_rad.argmax()] + gaps_rad.max() / 2 + math.pi
        origin = selection.origin
        yaw_rad = math.remainder(origin.yaw_rad + turn_rad, math.tau)
        return replace(selection, origin=Origin.at(origin.position_m, yaw_rad))

    def warm_up(self) -> None:
        """A download that takes long goes on in the background, and checks begin once it ends."""
        self._loading = JobThread("parser").start(self._load)
        if not wait([self._loading.future], _PATIENCE_S).done:
            _log.warning("Named things are not checked until the question parser is downloaded.")

    def _is_ready(self) -> bool:
        return (not self._loading or self._loading.done) and self._load()

    def _load(self) -> bool:
        if self._parser:
            try:
                self._parser.load()
            except DownloadError as error:
                _log.warning("Named things are not checked for their presence. %s", error)
                self._parser = None
        return self._parser is not None

    def _checks_by_parser(self, question: str) -> Checks:
        names, if_absent = [], NOT_SEEN
        if parsed := self._read(question):
            asked = parsed.things if parsed.kind == "exists" else ()
            names = [each.name for each in parsed.references() if each.name and each not in asked]
            if_absent = if_not_seen(parsed.kind)
        elif self._parser:
            # Its tags are less sure here, and "the time" is nothing that could be seen.
            with suppress(NotMeasurableError):
                meanings = {
                    each: meaning_of(each) for each in self._parser.definite_names(question)
                }
                names = [
                    n
                    for n, each in meanings.items()
                    if each.family and not each.category.is_scenery
                ]
        distinct = list(dict.fromkeys(names))[:_MOST_NAMES]
        return Checks(tuple(_OPEN_QUESTION.format(thing=each) for each in distinct), if_absent)

    def _parse(self, question: str) -> ParsedQuestion | None:
        try:
            return self._parser.parse(question) if self._parser else None
        except NotMeasurableError:
            return None


class TemplateReader(QuestionReader):
    """For a checkpoint that knows only a few wordings, which need no parser."""

    def __init__(self, templates: QuestionTemplates) -> None:
        super().__init__(None)
        self._templates = templates

    def is_same_anywhere(self, question: str) -> bool:
        return self._templates.normalize(question).startswith(
            ("How many", "How long", "What is the size")
        )

    def checks(self, question: str) -> Checks:
        names = self._templates.things(question) * (_TAUGHT_QUESTION in self._templates.phrasings)
        return Checks(tuple(_TAUGHT_QUESTION.format(thing=each) for each in names))


def _marks_at_seam(query: Query, selection: Selection) -> list[float]:
    """Every mark's bearing, in order, if any of them is about straight behind."""
    points_m = [each for each in query.marks if not isinstance(each, PixelMark)]
    if not points_m or len(points_m) < len(query.marks):
        return []
    right_m, _, ahead_m = offsets_from(selection.origin, np.array(points_m)).T
    bearings_rad = np.sort(np.arctan2(-right_m, ahead_m))
    return bearings_rad.tolist() if np.abs(bearings_rad).max() > math.pi - _SEAM_RAD else []
