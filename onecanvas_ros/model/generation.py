"""Greedy answers behind a decoder's prefix, several at a time, and their text."""

import itertools
import math
import time
from collections.abc import Callable, Sequence

import torch

from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.model.tokens import Tokens, text_tokens


class Generation:
    """One answer, to the `tokens` that end its prompt, until a stop token or the limit.

    `began_s` is when its first token came, on the clock of `time.perf_counter`.
    """

    def __init__(self, tokens: Tokens, prompt: Prompt, limit: int) -> None:
        self.tokens, self._prompt, self._limit = tokens, prompt, limit
        self.first_position = int(tokens.position_ids[0, -1]) + 1
        self.ids: list[int] = []
        self.text = ""
        self.probability = 1.0  # of all its tokens so far
        self.began_s = math.nan

    @property
    def stopped(self) -> bool:
        return bool(self.ids) and self.ids[-1] in self._prompt.stop_ids

    @property
    def done(self) -> bool:
        return self.stopped or len(self.ids) == self._limit

    def add(self, token: int, probability: float) -> None:
        self.probability *= probability
        if not self.ids:
            self.began_s = time.perf_counter()
        self.ids.append(token)
        if not self.stopped:
            self.text = self._prompt.text(self.ids)

    def report(self, on_text: Callable[[str], None] | None) -> None:
        if on_text and not self.stopped:
            on_text(self.text.rstrip("\ufffd"))  # a character may span several tokens


class Batch:
    """Writers that share each pass through the weights. One may join or leave at any step."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._numbers: dict[Generation, int] = {}
        decoder.rewind()

    @torch.inference_mode()
    def step(self, writers: Sequence[Generation], check: Callable[[], None]) -> None:
        """Give each its next token."""
        begun = [each for each in writers if each.ids]
        new = [each for each in writers if not each.ids]
        parts = [each.tokens for each in new]
        if begun:
            ids = [each.ids[-1] for each in begun]
            positions = [each.first_position + len(each.ids) - 1 for each in begun]
            parts.append(text_tokens(self._decoder.network, ids, positions))
        lengths = {each: len(each.tokens) for each in new} | dict.fromkeys(begun, 1)
        owners = [
            self._numbers.setdefault(each, len(self._numbers))
            for each, length in lengths.items()
            for _ in range(length)
        ]
        tokens = parts[0].then(*parts[1:]) if parts[1:] else parts[0]
        states = self._decoder.extend(tokens, owners, check)
        last = torch.stack([states[end - 1] for end in itertools.accumulate(lengths.values())])
        logits = self._decoder.logits(last).float()
        best, chosen = logits.max(dim=1)
        chances = (best - logits.logsumexp(dim=1)).exp()
        # One copy from the device; a token's id is exact in float32.
        found, probabilities = torch.stack(
            [torch.where(best.isfinite(), chosen, -1), chances]
        ).tolist()
        if -1 in found:
            raise CheckpointError(
                "The model's output is not finite.",
                "Fetch the checkpoint again, or try model.dtype=float32.",
            )
        for each, token, probability in zip(lengths, found, probabilities, strict=True):
            each.add(int(token), probability)
