"""The tokens around the canvas: one user turn, no system turn, the question verbatim."""

import math
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer

from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.memory.canvas.placement import Placement
from onecanvas_ros.model.question_templates import QuestionTemplates


class Prompt:
    def __init__(
        self, tokenizer: Any, stop_ids: Iterable[int], templates: QuestionTemplates | None = None
    ) -> None:
        self.templates = templates
        self.example = templates.example if templates else "What is ahead?"
        self._tokenizer = tokenizer
        # The same vocabulary without its added tokens, so that no question can contain one.
        backend = tokenizer.backend_tokenizer
        self._plain = Tokenizer(backend.model)
        self._plain.normalizer = backend.normalizer
        self._plain.pre_tokenizer = backend.pre_tokenizer
        self._unknown_id = self._plain.token_to_id(backend.model.unk_token or "")

        special = tokenizer.get_added_vocab()
        start, end = special["<|im_start|>"], special["<|im_end|>"]
        self.image_id: int = special["<|image_pad|>"]
        self.stop_ids = {end, special["<|endoftext|>"], *stop_ids}
        self.before_canvas = [start, *self._encode("user\n"), special["<|vision_start|>"]]
        self._vision_end = special["<|vision_end|>"]
        self._closing = [end, *self._encode("\n"), start, *self._encode("assistant\n")]

    def after_canvas(self, question: str, marked: bool) -> list[int]:
        """The rest of the prompt. If `marked`, each `MARK` becomes an image token."""
        if self.templates:
            question = self.templates.normalize(question)
        first, *others = question.split(MARK) if marked else [question]
        ids = [self._vision_end, *self._encode(first)]
        for text in others:
            ids += [self.image_id, *self._encode(text)]
        return ids + self._closing

    def opening(self, text: str) -> list[int]:
        """The start of an answer, for the model to go on from."""
        return self._encode(text)

    def answer(self, text: str) -> list[int]:
        """What the model should generate."""
        text = text.lower().rstrip(".") if self.templates else text
        return [*self._encode(text), self._closing[0]]

    def text_start(self, canvas: Placement) -> int:
        """The first position id after the canvas."""
        return math.ceil(max(canvas.position_ids.max(), len(self.before_canvas) - 1)) + 1

    def text(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True)).strip()

    def _encode(self, text: str) -> list[int]:
        encoded = self._plain.encode(text)
        ids = list(encoded.ids)
        if self._unknown_id in ids:
            word = text[slice(*encoded.offsets[ids.index(self._unknown_id)])]
            raise InvalidQueryError(
                f"The model's vocabulary lacks {word!r}.", "Reword it, or use a larger model."
            )
        return ids
