"""Reads the number in an answer as an SI quantity."""

import math
import re
from typing import NamedTuple

_METRES = {
    r"mm|millimet(?:er|re)s?": 0.001,
    r"cm|centimet(?:er|re)s?": 0.01,
    r"km|kilomet(?:er|re)s?": 1000.0,
    r"m|met(?:er|re)s?": 1.0,
    r"inch(?:es)?": 0.0254,
    r"ft|foot|feet": 0.3048,
    r"yards?": 0.9144,
}
_UNIT = (
    rf"(?P<square>(?:square|sq\.?)\s*)?(?P<length>{'|'.join(_METRES)})(?P<power>\^?2|²|\s+squared)?"
    r"(?![\w^])"
)
_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(_SMALL)},
    **{word: 10 * tens for tens, word in enumerate(_TENS, 2)},
}
_DIGITS = r"(?<![\w.^])-?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?"
_WORD = (
    rf"\b(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])}))?\b"
    rf"|\b(?:{'|'.join(word for word in _SMALL if word != 'one')})\b"
    # "One" is often a pronoun, as in "the left one".
    r"|^one\b|(?:(?<=there is )|(?<=only ))one\b|\bone(?=\s+met)"
)
_NUMBER = re.compile(f"(?P<digits>{_DIGITS})|{_WORD}")
_COMPOUND = r"\b(?:hundred|thousand|half|quarter)\b"
_HEDGE = r"(?:about|around|roughly|approximately|approx\.?|~)\s*"
_NOTHING_ELSE = re.compile(
    rf"(?:{_HEDGE})?(?:{_NUMBER.pattern})(?:\s*{_UNIT}|\s*[%°]|\s+(?!oclock)[a-z]+)?\.?"
)


class Quantity(NamedTuple):
    """A number as written. Multiply by `scale` to get it in `unit`: "m", "m2" or ""."""

    number: float
    scale: float = 1.0
    unit: str = ""


def unit_in_metres(word: str) -> float:
    """The size of a unit of length such as "cm" or "feet"; 0 for any other word."""
    return next((size for names, size in _METRES.items() if re.fullmatch(names, word)), 0.0)


def find_quantity(answer: str, question: str) -> Quantity | None:
    """None unless the answer holds exactly one number.

    The model answers "..., in centimeters?" with a bare number, so a unit that the question asks
    for applies where the answer names none.
    """
    answer = answer.strip().lower()
    numbers = list(_NUMBER.finditer(answer))
    if len(numbers) != 1 or re.search(_COMPOUND, answer):
        return None
    text, rest = numbers[0].group(), answer[numbers[0].end() :]
    if numbers[0]["digits"]:
        number = float(text.replace(",", ""))
    else:
        number = float(sum(NUMBER_WORDS[word] for word in re.split("[- ]", text)))
    unit = re.match(rf"\s*{_UNIT}", rest)
    if not unit and not re.search(r"\w", rest):
        unit = re.search(rf"\b(?:in|many)\s+{_UNIT}", question.lower())
    if not unit:
        return Quantity(number)
    metres = unit_in_metres(unit["length"])
    if unit["square"] or unit["power"]:
        return Quantity(number, metres**2, "m2")
    return Quantity(number, metres, "m")


def read_quantity(answer: str, question: str) -> tuple[float, str]:
    """The value in SI units, and its unit; NaN where `find_quantity` finds none."""
    found = find_quantity(answer, question)
    return (found.number * found.scale, found.unit) if found else (math.nan, "")


def is_quantity(answer: str) -> bool:
    """Whether the answer is only a quantity: "76 cm", "3 chairs"; not "room 3", "3 o'clock"."""
    return bool(_NOTHING_ELSE.fullmatch(answer.strip().lower()))
