"""Scores of one prediction, each from 0 to 1."""

import re
import string
import unicodedata

import numpy as np

from onecanvas_ros.core.quantities import NUMBER_WORDS, Quantity, find_quantity, is_quantity
from onecanvas_ros.datasets.benchmarks import NUMERIC_TYPES
from onecanvas_ros.datasets.questions import Question

# VSI-Bench's own arithmetic, whose rounding decides the cases that lie on a threshold.
TOLERANCES: list[float] = (1 - np.linspace(0.5, 0.95, 10)).tolist()
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# SPBench's scorer takes the first of these that occurs anywhere in an answer.
_SPBENCH_WORDS = {
    **{word: value for word, value in NUMBER_WORDS.items() if value},
    **{"zero": 0, "a": 1, "an": 1},
}


def score_answer(prediction: str, truth: str, question: str = "") -> float:
    """For users' questions: relative accuracy if the truth is an amount, else exact match."""
    if true := true_quantity(truth, question):
        given = find_quantity(prediction, question)
        return _quantity_accuracy(given, true) if given else 0.0
    return float(plain_words(prediction) == plain_words(truth))


def score_question(prediction: str, question: Question) -> float:
    """`score_answer` against the best of a question's answers."""
    return max(score_answer(prediction, truth, question.text) for truth in question.answers)


def true_quantity(truth: str, question: str) -> Quantity | None:
    return find_quantity(truth, question) if is_quantity(truth) else None


def relative_accuracy(predicted: float, true: float) -> float:
    """Mean relative accuracy (Yang et al. 2025): the share of ten tolerances that are met."""
    if not true:
        return float(predicted == 0)
    error = abs(predicted - true) / abs(true)
    return sum(error <= tolerance for tolerance in TOLERANCES) / len(TOLERANCES)


def normalise(text: str) -> str:
    """SQA3D's form for exact match: lower case, with no articles or ASCII punctuation."""
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text.lower()).translate(_NO_PUNCTUATION).split())


def plain_words(text: str) -> str:
    """`normalise` that also strips Unicode punctuation, and keeps the option letter "A"."""
    text = unicodedata.normalize("NFKC", text)
    text = "".join("." if unicodedata.category(each)[0] == "P" else each for each in text)
    return normalise(text) or text.lower().translate(_NO_PUNCTUATION).strip() or text


def exact_match(prediction: str, question: Question) -> float:
    """SQA3D's EM@1."""
    return float(normalise(prediction) in map(normalise, question.answers))


def refined_match(prediction: str, question: Question) -> float:
    """EM@R1 (Huang et al. 2024), for which either may contain the other."""
    given, *truths = (normalise(each).replace(" ", "") for each in (prediction, *question.answers))
    return float(any(given and each and (given in each or each in given) for each in truths))


def vsi_score(prediction: str, question: Question) -> float:
    """VSI-Bench reads the first word alone."""
    word, truth = prediction.strip().split(" ")[0].rstrip(".").strip(), question.answers[0]
    if question.type not in NUMERIC_TYPES:
        return float(word.lower() == truth.lower())
    try:
        return relative_accuracy(float(word), float(truth))
    except ValueError:
        return 0.0


def spbench_score(prediction: str, question: Question) -> float:
    """SPBench's own scorer, which looks for a number anywhere, and for words before digits."""
    truth = question.answers[0]
    if question.type not in NUMERIC_TYPES:
        text = prediction.replace("Answer:", "")
        letter = re.fullmatch(r"([A-D])\.?", text.split(" ")[0].strip())
        return float((letter[1] if letter else text.strip()).lower() == truth.lower())
    words = set(re.findall(r"\w+", prediction.lower()))
    numbers = [value for word, value in _SPBENCH_WORDS.items() if word in words]
    numbers += re.findall(r"\d+(?:\.\d+)?", prediction)
    return relative_accuracy(float(numbers[0]), float(truth)) if numbers else 0.0


def _quantity_accuracy(given: Quantity, true: Quantity) -> float:
    if given.unit and true.unit and given.unit != true.unit:
        return 0.0
    # In the truth's own unit, and rounded, so that "76 cm" and "0.76 m" meet the same thresholds.
    readings = [float(f"{given.number * given.scale / true.scale:.12g}")]
    if not (given.unit and true.unit):
        readings.append(given.number)  # a bare number may also be in the unit of the other
    return max(relative_accuracy(each, true.number) for each in readings)
