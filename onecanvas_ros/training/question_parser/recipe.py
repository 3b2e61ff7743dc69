"""Trains the question tagger's adapter and heads."""

import logging
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from onecanvas_ros.core.atomic_io import locked, writing
from onecanvas_ros.inference.questions.tags import HEAD_SIZES, KINDS, OWNED_ROLES, OWNERS, ROLES
from onecanvas_ros.model.hub import locate
from onecanvas_ros.model.loading import choose_dtype
from onecanvas_ros.model.question_tagger import MAX_TOKENS, QuestionTagger, Tokens
from onecanvas_ros.training.question_parser.grammar import Example, Grammar
from onecanvas_ros.training.question_parser.noise import roughen

_log = logging.getLogger(__name__)
_BATCH = 32
_SORTED_BATCHES = 50  # drawn together and sorted by length, so that little is padding
_LEARNING_RATE = 1e-3
_WARM_UP = 0.04  # of the steps
_IGNORED = -100

Batch = list[tuple[Tokens, Example]]


def train_parser(out: Path, encoder: str, steps: int, seed: int = 0) -> float:
    """Write the adapter into `out`, and give the mean loss of the last tenth of the steps."""
    with locked(out):
        torch.manual_seed(seed)
        tagger = QuestionTagger(locate(encoder), HEAD_SIZES)
        weights = [each for each in tagger.parameters() if each.requires_grad]
        optimizer = torch.optim.AdamW(weights, _LEARNING_RATE, (0.9, 0.98), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        fast = choose_dtype("auto", torch.device("cpu")) == torch.bfloat16
        losses: list[float] = []
        for step, batch in zip(range(1, steps + 1), _batches(tagger, seed), strict=False):
            with torch.autocast("cpu", torch.bfloat16, enabled=fast):
                loss = _loss(tagger, batch)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
            if step % 200 == 0:
                _log.info("Step %d of %d: loss %.3f", step, steps, sum(losses[-200:]) / 200)
        with writing(out):
            tagger.save(out)
    last = losses[-max(steps // 10, 1) :]
    return sum(last) / len(last)


def _batches(tagger: QuestionTagger, seed: int) -> Iterator[Batch]:
    rng = random.Random(seed)
    grammar = Grammar(tagger.tokenizer.get_vocab())
    while True:
        drawn: Batch = []
        while len(drawn) < _BATCH * _SORTED_BATCHES:
            example = grammar.draw(rng)
            example.words = roughen(example.words, rng)
            tokens = tagger.tokenize([each.text for each in example.words])
            if example.words and len(tokens) <= MAX_TOKENS:
                drawn.append((tokens, example))
        drawn.sort(key=lambda each: len(each[0]))
        batches = [drawn[at : at + _BATCH] for at in range(0, len(drawn), _BATCH)]
        yield from rng.sample(batches, len(batches))


def _loss(tagger: QuestionTagger, batch: Batch) -> Tensor:
    """The mean loss per question. Word tags are ignored for questions of the kind "other"."""
    words = max(len(example.words) for _, example in batch)
    kinds = [KINDS.index(example.kind) for _, example in batch]
    roles, owners = ([[_IGNORED] * words for _ in batch] for _ in range(2))
    for row, (_, example) in enumerate(batch):
        for at, word in enumerate(example.words if example.kind != "other" else ()):
            roles[row][at] = ROLES.index(word.role)
            if word.role in OWNED_ROLES:
                owners[row][at] = OWNERS.index(word.owner)
    logits = tagger([tokens for tokens, _ in batch], words)
    kind, role, owner = (
        cross_entropy(each.flatten(0, -2).float(), torch.tensor(right).flatten(), reduction="sum")
        for each, right in zip(logits, (kinds, roles, owners), strict=True)
    )
    return (kind + (role + owner) / 2) / len(batch)
