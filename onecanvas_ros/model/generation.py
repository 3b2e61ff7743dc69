"""Batched greedy decoding on top of the decoder's cached prefix."""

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
    """One answer in progress. `tokens` is the part of its prompt after the prefix.

    `began_s` is the `time.perf_counter` time of its first token.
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
    """Continuous batching: generations share each forward pass, and join or leave at any step."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._sequence_ids: dict[Generation, int] = {}
        decoder.rewind()

    @torch.inference_mode()
    def step(self, generations: Sequence[Generation], check: Callable[[], None]) -> None:
        """Decode one token for each generation."""
        begun = [each for each in generations if each.ids]
        new = [each for each in generations if not each.ids]
        parts = [each.tokens for each in new]
        if begun:
            ids = [each.ids[-1] for each in begun]
            positions = [each.first_position + len(each.ids) - 1 for each in begun]
            parts.append(text_tokens(self._decoder.network, ids, positions))
        lengths = {each: len(each.tokens) for each in new} | dict.fromkeys(begun, 1)
        owners = [
            self._sequence_ids.setdefault(each, len(self._sequence_ids))
            for each, length in lengths.items()
            for _ in range(length)
        ]
        tokens = parts[0].then(*parts[1:]) if parts[1:] else parts[0]
        states = self._decoder.extend(tokens, owners, check)
        last = torch.stack([states[end - 1] for end in itertools.accumulate(lengths.values())])
        logits = self._decoder.logits(last).float()
        best, chosen = logits.max(dim=1)
        token_probs = (best - logits.logsumexp(dim=1)).exp()
        # One copy from the device; a token's id is exact in float32.
        found, probabilities = torch.stack(
            [torch.where(best.isfinite(), chosen, -1), token_probs]
        ).tolist()
        if -1 in found:
            raise CheckpointError(
                "The model's output is not finite.",
                "Fetch the checkpoint again, or try model.dtype=float32.",
            )
        for each, token, probability in zip(lengths, found, probabilities, strict=True):
            each.add(int(token), probability)
