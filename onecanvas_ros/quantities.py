"""Reads the number in an answer as an SI quantity."""

import math
import re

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
_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)
_DIGITS = r"(?<![\w.^])-?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?"
# "One" is a number only where it opens the answer or precedes a unit: not in "the left one".
_WORD = rf"^one\b|\b(?:{'|'.join(word for word in _WORDS if word != 'one')})\b|\bone(?=\s+met)"
_COMPOUND = r"\b(?:hundred|thousand|half|quarter)\b|twenty[- ]one"


def read_quantity(answer: str, question: str) -> tuple[float, str]:
    """The value and its unit ("m", "m2" or ""); NaN unless the answer holds exactly one number.

    The model answers "..., in centimeters?" with a bare number, so a unit that the question asks
    for applies where the answer names none.
    """
    answer = answer.strip().lower()
    numbers = list(re.finditer(f"{_DIGITS}|{_WORD}", answer))
    if len(numbers) != 1 or re.search(_COMPOUND, answer):
        return math.nan, ""
    text, rest = numbers[0].group(), answer[numbers[0].end() :]
    value = float(_WORDS.index(text) if text in _WORDS else text.replace(",", ""))
    unit = re.match(rf"\s*{_UNIT}", rest)
    if not unit and not re.search(r"\w", rest):
        unit = re.search(rf"\b(?:in|many)\s+{_UNIT}", question.lower())
    if not unit:
        return value, ""
    metres = next(size for names, size in _METRES.items() if re.fullmatch(names, unit["length"]))
    if unit["square"] or unit["power"]:
        return value * metres**2, "m2"
    return value * metres, "m"
