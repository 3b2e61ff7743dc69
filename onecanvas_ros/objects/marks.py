"""Replaces '@', 'this' and 'that' in a question with the model's marks."""

import re

from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.records import MARK

POINTERS = re.compile(r"\b(?:this|that)\b", re.IGNORECASE)
SLOTS = re.compile(r"(?<![\w@])@(\d{0,6})(?![\w@])")


def pointing(question: str, marks: int) -> str:
    """The question with a `MARK` for each '@' or, without any, for each 'this' and 'that'.

    One that has no marks, or already has its `MARK`s, stays as it is.
    """
    if not marks or MARK in question:
        return question
    marked, places = (SLOTS if SLOTS.search(question) else POINTERS).subn(MARK, question)
    if places != marks:
        raise InvalidQueryError(
            f"The question points at {places} things, and has {marks} marks.",
            "Write @ once for each mark, as in 'How far is @ from @?'",
        )
    return marked
