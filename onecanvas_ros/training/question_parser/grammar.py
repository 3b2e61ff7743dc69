"""Draws tagged questions from the rules in `wordings`.

A rule is a list of alternatives, or a text with one on each line. In an alternative:

    3* ...          is three times as likely as the others
    $rule           expands a rule; $word, $participle, $nonsense and $plural are made here
    <a|b|>          is one of these, the last being nothing
    @kind           gives the kind of question; the first such holds
    [role words]    tags words with a role; inside [no ...], no other tag holds
    {owner words}   says which thing they describe; {+ words} means that thing's landmark
"""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.questions.tags import TaggedWord
from onecanvas_ros.inference.questions.words import split_words

WORDINGS = Path(__file__).parent / "wordings"
_PIECE = re.compile(r"[\[{]\S+|[\]}<>|]|[^\s\[\]{}<>|]+")
_CLOSING = {"<": ">", "[": "]", "{": "}"}


class Group(NamedTuple):
    """A bracket, as it was opened, and the alternatives inside it."""

    opening: str
    alternatives: list[list["str | Group"]]


@dataclass
class Example:
    kind: str = ""
    words: list[TaggedWord] = field(default_factory=list)


class Grammar:
    """`vocabulary` supplies $word and $participle, excluding words that the rules use."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._rules: dict[str, list[list[str | Group]]] = {}
        used = set()
        for file in sorted(WORDINGS.glob("*.yaml")):
            for name, rule in YAML(typ="safe").load(file).items():
                self._rules[name] = []
                for line in rule.splitlines() if isinstance(rule, str) else rule:
                    weight, text = re.findall(r"^(?:(\d+)\*)?(.*)", line)[0]
                    self._rules[name] += _read(iter(_PIECE.findall(text))) * int(weight or 1)
                    used.update(re.findall("[a-z]+", text))
        plain = (each for each in vocabulary if re.fullmatch("[a-z]{4,}", each))
        unused = sorted(set(plain) - used)
        self._rules["word"] = [[each] for each in unused]
        self._rules["participle"] = [[each] for each in unused if each.endswith("ed")]

    def draw(self, rng: random.Random, rule: str = "example") -> Example:
        example = Example()
        self._expand(f"${rule}", example, "", "", rng)
        return example

    def _expand(
        self, piece: str | Group, example: Example, role: str, owner: str, rng: random.Random
    ) -> None:
        start = len(example.words)
        if isinstance(piece, Group):
            bracket, label = piece.opening[0], piece.opening[1:]
            if bracket == "{":
                owner = f"{owner}+" if label == "+" else label
            tags = bracket == "[" and role != "no"
            for each in rng.choice(piece.alternatives):
                self._expand(each, example, label if tags else role, owner, rng)
            if tags and label in ("name", "option"):
                rest = example.words[start + 1 :]
                example.words[start + 1 :] = [each._replace(role=f"{label}+") for each in rest]
        elif piece == "$plural":
            self._expand("$noun", example, role, owner, rng)
            texts = [each.text for each in example.words[start:]]
            at = start + (texts.index("of", 1) if "of" in texts[1:] else len(texts)) - 1
            example.words[at] = example.words[at]._replace(text=_plural(example.words[at].text))
        elif piece == "$nonsense":
            self._expand(_nonsense(rng), example, role, owner, rng)
        elif piece.startswith("$"):
            for each in rng.choice(self._rules[piece[1:]]):
                self._expand(each, example, role, owner, rng)
        elif piece.startswith("@"):
            example.kind = example.kind or piece[1:]
        else:
            words = split_words(MARK if piece == "MARK" else piece)
            example.words += [TaggedWord(each, role, owner) for each in words]


def _read(pieces: Iterator[str], closing: str = "") -> list[list[str | Group]]:
    alternatives: list[list[str | Group]] = [[]]
    for piece in pieces:
        if piece == closing:
            return alternatives
        if piece == "|":
            alternatives.append([])
        elif piece[0] in _CLOSING:
            alternatives[-1].append(Group(piece, _read(pieces, _CLOSING[piece[0]])))
        else:
            alternatives[-1].append(piece)
    if closing:
        raise ValueError(f"A wording lacks {closing!r} after {alternatives}.")
    return alternatives


def _plural(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _nonsense(rng: random.Random) -> str:
    onsets = [*"bdfgklmnprstvwz", "bl", "gr", "sn", "fl", "qu", "th", "kr"]
    syllables = (rng.choice(onsets) + rng.choice("aeiou") for _ in range(rng.randint(1, 3)))
    return "".join(syllables) + rng.choice(["", "x", "n", "rp", "ck", "tor", "ble", "m"])
