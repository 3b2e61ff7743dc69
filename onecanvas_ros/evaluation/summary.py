"""Mean scores, with confidence intervals and baselines."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation.baseline import AT_RANDOM, best_guess, chance
from onecanvas_ros.evaluation.protocols import Measure, Protocol

_Z = 1.959963984540054  # for 95%
_BANDS = 0.0, 0.3, 0.5, 0.7, 0.9, 1.0


class Estimate(NamedTuple):
    """From 0 to 100, with its 95% confidence interval."""

    score: float
    low: float
    high: float


@dataclass(frozen=True)
class Line:
    """The figures of one type, or of all. `baseline` is the score of always answering `guess`."""

    questions: int
    estimate: Estimate
    baseline: float
    guess: str


class Band(NamedTuple):
    """The answers with a confidence from `low` to below `high`, and their mean score."""

    low: float
    high: float
    questions: int
    score: float


def by_confidence(rated: Sequence[tuple[float, float]]) -> tuple[Band, ...]:
    """From each answer's confidence and score. A band without answers is left out."""
    scores = defaultdict(list)
    for confidence, score in rated:
        scores[bisect(_BANDS[1:-1], confidence)].append(100 * score)
    return tuple(
        Band(_BANDS[at], _BANDS[at + 1], len(own), fmean(own))
        for at, own in sorted(scores.items(), reverse=True)
    )


@dataclass(frozen=True)
class Summary:
    """`total` is the number of questions in a whole run."""

    protocol: Protocol
    overall: Line
    by_type: dict[str, Line]
    other_scores: dict[str, float]
    total: int
    notes: tuple[str, ...] = ()
    by_confidence: tuple[Band, ...] = ()

    @property
    def score(self) -> float:
        return self.overall.estimate.score

    @property
    def count(self) -> int:
        return self.overall.questions

    @property
    def partial(self) -> bool:
        return self.count < self.total

    def as_json(self) -> dict[str, Any]:
        def each_type(figure: Callable[[Line], object]) -> dict[str, object]:
            return {name: figure(line) for name, line in self.by_type.items()}

        return {
            "count": self.count,
            "score": self.score,
            "by_type": each_type(lambda line: line.estimate.score),
            "partial": self.partial,
            "total": self.total,
            "count_by_type": each_type(lambda line: line.questions),
            "interval": self.overall.estimate[1:],
            "interval_by_type": each_type(lambda line: line.estimate[1:]),
            "baseline": self.overall.baseline,
            "baseline_by_type": each_type(lambda line: line.baseline),
            "guess_by_type": each_type(lambda line: line.guess),
            "by_confidence": [each._asdict() for each in self.by_confidence],
            "other_scores": self.other_scores,
            "published": dict(self.protocol.published),
            "notes": self.notes,
        }


class Group(NamedTuple):
    """The indices of some questions, and their weights in the mean."""

    members: list[int]
    weights: np.ndarray

    def mean(self, values: np.ndarray) -> float:
        # Rounded, so that floating-point error cannot fail --min-score.
        return round(100 * math.fsum(self.weights * values[self.members]), 10)

    @property
    def size(self) -> float:
        """Kish's effective number of questions."""
        return float(1 / (self.weights**2).sum())

    def estimate(self, scores: np.ndarray) -> Estimate:
        """The Wilson interval. It is conservative for partial credit, which has lower variance."""
        score, spread = self.mean(scores), _Z**2 / self.size
        share = score / 100
        centre = (share + spread / 2) / (1 + spread)
        half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
        return Estimate(
            score, max(round(100 * (centre - half), 10), 0), round(100 * (centre + half), 10)
        )

    def change(self, differences: np.ndarray) -> Estimate:
        """For the same questions in two runs, by the interval of Agresti and Min (2005)."""
        mean, size = self.mean(differences), self.size
        centre = size * mean / 100 / (size + 2)
        square = (size * self.mean(differences**2) / 100 + 1) / (size + 2)
        half = _Z * math.sqrt((square - centre**2) / (size + 2))
        return Estimate(mean, 100 * max(centre - half, -1), 100 * min(centre + half, 1))


def groups(protocol: Protocol, questions: Sequence[Question]) -> tuple[Group, dict[str, Group]]:
    """All the questions, and those of each category."""
    members = defaultdict(list)
    for index, question in enumerate(questions):
        members[protocol.category(question)].append(index)
    return _covered(protocol.measure, questions), {
        name: Group(own, _weights([(questions[index].type,) for index in own]))
        for name, own in sorted(members.items())
    }


def summarise(
    protocol: Protocol,
    questions: Sequence[Question],
    predictions: Sequence[str | None],
    total: int,
    notes: Sequence[str] = (),
) -> Summary:
    """A prediction of None stands for a question that got no answer, and scores 0."""

    def scored(measure: Measure, answers: Sequence[str | None]) -> np.ndarray:
        pairs = zip(answers, questions, strict=True)
        return np.array(
            [0.0 if text is None else measure.score(text, each) for text, each in pairs]
        )

    of_type = defaultdict(list)
    for each in questions:
        of_type[each.type].append(each)
    guesses = {kind: best_guess(own, protocol.measure.score) for kind, own in of_type.items()}
    scores = scored(protocol.measure, predictions)
    guessed = scored(protocol.measure, [guesses[each.type] for each in questions])
    for kind in of_type:
        own = [index for index, each in enumerate(questions) if each.type == kind]
        chances = np.array([chance(questions[index]) for index in own])
        if chances.sum() > guessed[own].sum() + 1e-6:
            guesses[kind], guessed[own] = AT_RANDOM, chances

    def line(group: Group, name_guess: bool = True) -> Line:
        kinds = sorted({questions[index].type for index in group.members})
        guess = " / ".join(guesses[kind] for kind in kinds) if name_guess else ""
        return Line(len(group.members), group.estimate(scores), group.mean(guessed), guess)

    overall, by_type = groups(protocol, questions)
    return Summary(
        protocol,
        line(overall, name_guess=False),
        {name: line(group) for name, group in by_type.items()},
        {
            name: group.mean(scored(measure, predictions))
            for name, measure in protocol.others.items()
            if (group := _covered(measure, questions)).members
        },
        total,
        tuple(notes),
    )


def _covered(measure: Measure, questions: Sequence[Question]) -> Group:
    members = [index for index, each in enumerate(questions) if measure.covers(each)]
    return Group(members, _weights([measure.strata(questions[index]) for index in members]))


def _weights(paths: list[tuple[str, ...]]) -> np.ndarray:
    """Each leaf's share of a mean of means. The paths are equally long."""
    nodes = {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
    children = Counter([*(node[:-1] for node in nodes), *paths])
    return np.array(
        [1 / math.prod(children[path[:depth]] for depth in range(len(path) + 1)) for path in paths]
    )
