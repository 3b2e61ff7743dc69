"""Augments synthetic questions with typing noise."""

import random
import string

from onecanvas_ros.inference.questions.tags import TaggedWord

_FILLERS = "please", "exactly", "roughly", "actually", "just", "um", "like", "approximately"
_SLIGHT = "the", "a", "an", "is", "are", "'s", "do", "does"


def roughen(words: list[TaggedWord], rng: random.Random) -> list[TaggedWord]:
    """With punctuation or small words left out, typos, or a filler word; often unchanged."""
    if rng.random() < 0.25:
        words = [each for each in words if each.role or each.text not in string.punctuation]
    if rng.random() < 0.1:
        words = [w for w in words if w.role or w.text not in _SLIGHT or rng.random() < 0.3]
    if rng.random() < 0.15:
        words = _without_apostrophes(words)
    if words and rng.random() < 0.2:
        at = rng.randrange(len(words))
        words = [*words[:at], words[at]._replace(text=_typo(words[at].text, rng)), *words[at + 1 :]]
    if words and rng.random() < 0.05:
        at = rng.randrange(len(words))
        if not words[at].role:
            words = [*words[:at], TaggedWord(rng.choice(_FILLERS)), *words[at:]]
    return words


def _without_apostrophes(words: list[TaggedWord]) -> list[TaggedWord]:
    joined: list[TaggedWord] = []
    for word in words:
        if joined and word.text.startswith("'") and word.role == joined[-1].role:
            joined[-1] = joined[-1]._replace(text=joined[-1].text + word.text[1:])
        else:
            joined.append(word)
    return joined


def _typo(word: str, rng: random.Random) -> str:
    if len(word) < 3 or not word.isalpha():
        return word
    at = rng.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    swapped = after[0] + letter + after[1:]
    other = rng.choice(string.ascii_lowercase)
    return before + rng.choice([swapped, swapped, after, 2 * letter + after, other + after])
