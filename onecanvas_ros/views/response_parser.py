"""Reads the text that a three-view model writes: its views, its reasoning and its last box."""

import re
from dataclasses import dataclass

from onecanvas_ros.views.text import TITLES

BOX_SUFFIX = " Return your final response within \\boxed{}."
COUNT = re.compile(r"([0-9]{1,9})(?:\.0+)?")
_BRACES = re.compile(r"\\boxed\s*\{|[{}]")
_MARKUP = re.compile(r"\\(?:text|textbf|mathrm|mathbf)(?![a-z])|[{}$]")
_VIEWS = re.compile(rf"\s*(?:(?:{'|'.join(TITLES)})[^\n]*\n?\s*)*")


@dataclass(frozen=True)
class Response:
    """A generated text in its parts. Any may be empty."""

    views: str
    reasoning: str
    answer: str


def _last_box(text: str) -> tuple[re.Match[str], int] | None:
    """The opening of the box that closes last, and where it closes."""
    opened: list[re.Match[str]] = []
    last = None
    for brace in _BRACES.finditer(text):
        if brace[0] != "}":
            opened.append(brace)
        elif opened and (opening := opened.pop())[0] != "{":
            last = opening, brace.start()
    return last


def plain_answer(answer: str) -> str:
    words = re.sub(
        r"(?<=[a-z])\s*[-_]\s*(?=[a-z])|\\[ ,;]|~", " ", _MARKUP.sub(" ", answer.lower())
    )
    words = " ".join(words.split())
    return str(int(count[1])) if (count := COUNT.fullmatch(words)) else words


def last_box(text: str) -> str | None:
    """What the last balanced box holds: in lower case, without `\\text`, hyphens as spaces."""
    box = _last_box(text)
    return plain_answer(text[box[0].end() : box[1]]) if box else None


def split_response(text: str) -> Response:
    box = _last_box(text)
    before = text[: box[0].start()] if box else text
    end = views.end() if (views := _VIEWS.match(before)) else 0
    return Response(before[:end].strip(), before[end:].strip(), last_box(text) or "")
