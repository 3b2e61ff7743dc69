"""Reads a question in free English with a small model, or declines it."""

import threading
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from onecanvas_ros.core.errors import NotMeasurableError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.questions.assembly import COMPARISONS, assemble, check
from onecanvas_ros.inference.questions.records import Kind, ParsedQuestion, Reference
from onecanvas_ros.inference.questions.tags import (
    HEAD_SIZES,
    KINDS,
    OWNED_ROLES,
    OWNERS,
    ROLES,
    TaggedWord,
)
from onecanvas_ros.inference.questions.words import (
    join_words,
    read_side,
    singular,
    split_choices,
    split_words,
)
from onecanvas_ros.model.hub import locate

if TYPE_CHECKING:
    from onecanvas_ros.model.question_tagger import QuestionTagger

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHIPPED_ADAPTER = Path(__file__).parents[2] / "checkpoints" / "questions"
MIN_CONFIDENCE = 0.6
_SURE_NAME = 0.9


class QuestionParser:
    """`encoder` is a hub name or a folder, and `adapter` what `onecanvas train parser` wrote."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, adapter: Path = SHIPPED_ADAPTER) -> None:
        self._encoder, self._adapter = encoder, adapter
        self._tagger: QuestionTagger | None = None
        self._loading = threading.Lock()

    def load(self) -> None:
        """Fetch and load the model, once. Raises `CheckpointError` if it cannot."""
        with self._loading:
            if self._tagger is None:
                source = locate(self._encoder)
                from onecanvas_ros.model import question_tagger

                tagger = question_tagger.QuestionTagger(source, HEAD_SIZES)
                tagger.restore(self._adapter)
                self._tagger = tagger

    def parse(self, question: str) -> ParsedQuestion:
        """Raises `NotMeasurableError` unless all of the question is understood. Thread-safe."""
        stem, choices = split_choices(question)
        parsed = self._read(stem)
        if choices:
            parsed = self._with_choices(replace(parsed, choices=choices))
        check(parsed)
        if sum(each.mark is not None for each in parsed.references()) != question.count(MARK):
            raise NotMeasurableError("It is not clear what a mark in the question stands for.")
        if parsed.confidence < MIN_CONFIDENCE:
            raise NotMeasurableError("The question's wording was not understood with certainty.")
        return parsed

    def definite_names(self, question: str) -> list[str]:
        """Such as "red sofa" in "What is the red sofa made of?", which `parse` declines."""
        if not (words := split_words(split_choices(question)[0])):
            return []
        self.load()
        assert self._tagger
        roles = self._tagger.predict(words)[1]
        sure = [ROLES[each.argmax()] if each.max() > _SURE_NAME else "?" for each in roles]
        names = []
        for at in range(1, len(words)):
            if sure[at] == "name" and words[at - 1] in ("the", "my", "your"):
                length = 1 + len(list(takewhile(lambda each: each == "name+", sure[at + 1 :])))
                names.append(singular(join_words(words[at : at + length])))
        return names

    def _read(self, text: str) -> ParsedQuestion:
        if not (words := split_words(text)):
            raise NotMeasurableError("The question is empty.")
        self.load()
        assert self._tagger
        kinds, roles, owners = self._tagger.predict(words)
        if (kind := KINDS[kinds.argmax()]) == "other":
            raise NotMeasurableError(
                "The question is not understood as one of the kinds that can be measured."
            )
        tagged = [
            TaggedWord(word, ROLES[role], OWNERS[owner])
            for word, role, owner in zip(words, roles.argmax(1), owners.argmax(1), strict=True)
        ]
        owned = np.array([each.role in OWNED_ROLES for each in tagged])
        confidence = kinds.max() * roles.max(1).prod() * owners.max(1)[owned].prod()
        return replace(assemble(cast(Kind, kind), tagged), confidence=float(confidence))

    def _with_choices(self, parsed: ParsedQuestion) -> ParsedQuestion:
        """Take from the options the sides, or the things to compare, that the question lacks."""
        texts = [text for _, text in parsed.choices]
        if parsed.kind == "direction" and not parsed.sides:
            return replace(parsed, sides=tuple(map(read_side, texts)))
        if parsed.kind == "what" and len(parsed.things) == 1:
            (any_thing,) = parsed.things
            if any_thing.pick and replace(any_thing, pick=None, anchor=None) == Reference():
                parsed = replace(parsed, kind=any_thing.pick, things=(), anchor=any_thing.anchor)
        if parsed.kind in COMPARISONS and not parsed.things:
            listed = self._read(f"Which is closest: {', '.join(texts[:-1])} or {texts[-1]}?")
            if len(listed.things) != len(texts):
                raise NotMeasurableError("The options are not each the name of one thing.")
            confidence = parsed.confidence * listed.confidence
            return replace(parsed, things=listed.things, confidence=confidence)
        return parsed
