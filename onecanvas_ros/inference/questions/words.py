"""Splits a question into words, and reads the closed sets: options, sides, units and plurals."""

import difflib
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import cast

from onecanvas_ros.core.errors import NotMeasurableError
from onecanvas_ros.core.quantities import NUMBER_WORDS, unit_in_metres
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.questions.records import Side

_WORD = re.compile(
    rf"{re.escape(MARK)}|'(?:s|m|re|d|ve|ll)\b|\d*\.\d+|\d+,\d+"
    r"|\d+(?:d|st|nd|rd|th)\b|\d+|o'clock|\w+n't|\w+(?:-\w+)*|\S"
)
_LETTER = re.compile(r"(?:^|(?<=[\s?:]))\(?([A-Ha-h])[.):]\s+", re.MULTILINE)
_SIDES = {
    **dict.fromkeys(("front", "ahead", "forward", "forwards", "infront"), "front"),
    **dict.fromkeys(("before", "fore", "facing"), "front"),
    **dict.fromkeys(("behind", "back", "rear", "backward", "backwards", "astern"), "back"),
    "left": "left",
    "right": "right",
}
_AROUND_SIDES = re.compile(r"\b(?:to|on|in|at|of|the|my|your|me|you|and|hand|side)\b")
_UNITS = "meters", "metres", "centimeters", "millimeters", "feet", "inches", "yards", "cm", "mm"
_IRREGULAR = {
    "people": "person",
    "children": "child",
    "men": "man",
    "women": "woman",
    "mice": "mouse",
    "feet": "foot",
    "cacti": "cactus",
    "knives": "knife",
    "skis": "ski",
    "menus": "menu",
}
_NOT_PLURAL = re.compile(
    r"(?:ss|us|is|'s|\b(?:gas|lens|canvas|atlas|thermos|series)"
    r"|scissors|pliers|tongs|stairs|clothes|trousers|pants|jeans|shorts|goggles|binoculars"
    r"|(?:head|ear)phones|(?:^|sun|eye|reading |safety )glasses)$"
)
_ENDINGS = (
    (r"(shel|scar|hal|cal|lea|loa)ves$", r"\1f"),
    (r"(\b[pt]|cook|mov|hood|bean|brown|smooth)ies$", r"\1ie"),
    (r"ies$", "y"),
    (r"(ss|x|ch|sh|[tm]ato|\b(?:bus|lens|canvas|atlas|thermos|cactus))es$", r"\1"),
    (r"s$", ""),
)


def split_words(text: str) -> list[str]:
    """In lower case. Punctuation, a mark and the 's of "sofa's" are words of their own."""
    text = text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates
    return _WORD.findall(re.sub(r"\(e?s\)", "", text.lower().replace("\u2019", "'")))


def join_words(words: Iterable[str]) -> str:
    return re.sub(r" (?=['.,])", "", " ".join(words))


def split_choices(question: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The question without its lettered options, and those. The last ends with its sentence."""
    found = list(_LETTER.finditer(question))
    letters = "".join(each[1] for each in found).lower()
    found = found[letters.rfind("a") :]
    if len(found) < 2 or not "abcdefgh".startswith(letters[-len(found) :]):
        return question, ()
    last, *after = re.split(r"\n|[.?!]\s", question[found[-1].end() :], maxsplit=1)
    texts = [question[a.end() : b.start()] for a, b in pairwise(found)]
    texts = [re.sub(r"\s+or$", "", each.strip()).strip(" ,;.?") for each in (*texts, last)]
    choices = tuple((each[1], text) for each, text in zip(found, texts, strict=True))
    return " ".join([question[: found[0].start()], *after]), choices


def read_side(text: str) -> tuple[Side, str]:
    """The side that "to my left" or "left-front" means, and its bare words."""
    parts = re.findall(r"\w+", _AROUND_SIDES.sub("", text.lower()))
    parts = [_respell(each, list(_SIDES)) for each in parts]
    meant = sorted({_SIDES.get(each, "?") for each in parts})
    if not re.fullmatch("front|back|((front|back)-)?(left|right)", side := "-".join(meant)):
        raise NotMeasurableError(f"The direction {text!r} cannot be measured.")
    return cast(Side, "behind" if side == "back" else side), ("-" if "-" in text else " ").join(
        parts
    )


def read_unit_m(word: str) -> float:
    if size_m := unit_in_metres(word) or unit_in_metres(_respell(word, _UNITS)):
        return size_m
    raise NotMeasurableError(f"The unit {word!r} is not a known unit of length.")


def read_length_m(words: Sequence[str]) -> float:
    """Of "2 m", "half a metre" or "two and a half feet"."""
    *amount, unit = re.sub(r"\b ?- ?\b", " ", " ".join(words)).split()
    text = re.sub(r"\b(?:and a half|half(?: an?)?)$", "0.5", " ".join(amount))
    text = re.sub(r",(?=\d{3}\b)", "", re.sub(r"^an?$", "1", text)).replace(",", ".")
    numbers = [str(NUMBER_WORDS.get(each, each)) for each in text.split()]
    if not re.fullmatch(r"\d*\.?\d+|\d0 \d|\d+ 0\.5", " ".join(numbers)):
        raise NotMeasurableError(f"The length {join_words(words)!r} was not understood.")
    return sum(map(float, numbers)) * read_unit_m(unit)


def singular(name: str) -> str:
    """Turns "chests of drawers" into "chest of drawers", and leaves "scissors"."""
    head, of, rest = name.partition(" of ")
    before, space, last = head.rpartition(" ")
    if last in _IRREGULAR:
        head = before + space + _IRREGULAR[last]
    elif not _NOT_PLURAL.search(head):
        rules = (re.sub(*rule, head) for rule in _ENDINGS if re.search(rule[0], head))
        head = next(rules, head)
    return head + of + rest


def _respell(word: str, known: Sequence[str]) -> str:
    """Typos seldom change the first letter, and "near" must not become "rear"."""
    alike = [each for each in known if each[0] == word[0]]
    return next(iter(difflib.get_close_matches(word, alike, n=1, cutoff=0.75)), word)
