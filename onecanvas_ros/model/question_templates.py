"""The only questions that a small checkpoint was taught. It would answer any other with noise."""

import re
from collections.abc import Mapping, Sequence

from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.records import MARK

_SLOT = re.compile(r"\{(\w+)\}")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class QuestionTemplates:
    """`phrasings` have slots such as `{thing}`, and `slots` lists what each may hold."""

    def __init__(self, phrasings: Sequence[str], slots: Mapping[str, Sequence[str]]) -> None:
        self.phrasings = tuple(phrasings)
        self._patterns = {}
        self._known = {word for names in slots.values() for word in _words(" ".join(names))}
        for phrasing in phrasings:
            parts: list[str] = []
            for at, piece in enumerate(_SLOT.split(phrasing)):
                if at % 2:
                    parts.append(f"(?P<{piece}>{'|'.join(map(re.escape, slots[piece]))})")
                else:
                    parts += _words(piece)
                    self._known.update(_words(piece))
            self._patterns[phrasing] = re.compile(" ".join(parts))
        filled = {name: each[0] for name, each in slots.items()}
        filled["other"] = slots["other"][-1]
        self._examples = [_SLOT.sub(lambda slot: filled[slot[1]], each) for each in phrasings]
        self.example = self._examples[0]

    def normalize(self, question: str) -> str:
        """The question with the letter case and punctuation that were taught."""
        phrasing, found = self._match(question)
        return _SLOT.sub(lambda slot: found[slot[1]], phrasing)

    def things(self, question: str) -> tuple[str, ...]:
        """The single things that a question takes to be there."""
        phrasing, found = self._match(question)
        names = (name for slot, name in found.groupdict().items() if slot != "things")
        return () if phrasing.startswith("Is there") else tuple(dict.fromkeys(names))

    def _match(self, question: str) -> tuple[str, re.Match[str]]:
        if MARK in question:
            raise InvalidQueryError(
                "This model was not taught marks.", f"Name the thing instead: {self.example}"
            )
        words = _words(question)
        for phrasing, pattern in self._patterns.items():
            if found := pattern.fullmatch(" ".join(words)):
                return phrasing, found
        unknown = [repr(each) for each in dict.fromkeys(words) if each not in self._known]
        raise InvalidQueryError(
            f"This model's vocabulary lacks {', '.join(unknown[:8])}."
            if unknown
            else "This model was not taught that phrasing.",
            "It knows only the simulator's things, and questions of these forms: "
            + " ".join(self._examples),
        )
