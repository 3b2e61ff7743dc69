"""The fixed vocabulary of object categories, and the parsing of names against it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import resources

# Adjectives that exclude one another. The words of one tuple mean nearly the same.
CONTRASTS = (
    (
        *(("red",), ("orange",), ("yellow",), ("green",), ("blue",), ("purple", "violet")),
        *(("pink",), ("brown",), ("black",), ("white",), ("grey", "gray", "silver")),
        ("beige", "cream", "tan"),
    ),
    (("round", "circular", "oval"), ("rectangular", "square")),
    (("wooden", "wood"), ("metal", "steel"), ("plastic",), ("glass",), ("leather",), ("fabric",)),
)
# Adjectives that are measured: which extent they mean, and whether much or little of it.
SIZE_WORDS = {
    **dict.fromkeys(
        ("big", "bigger", "biggest", "large", "larger", "largest", "huge"), ("size", 1)
    ),
    **dict.fromkeys(("small", "smaller", "smallest", "little", "tiny"), ("size", -1)),
    **dict.fromkeys(("long", "longer", "longest", "wide", "wider", "widest"), ("length", 1)),
    **dict.fromkeys(("narrow", "narrower", "narrowest"), ("length", -1)),
    **dict.fromkeys(("tall", "taller", "tallest"), ("height", 1)),
    **dict.fromkeys(("short", "shorter", "shortest"), ("height", -1)),
}


@dataclass(frozen=True)
class Category:
    """One line of vocabulary.txt, which describes the fields."""

    names: tuple[str, ...]
    size_m: tuple[float, ...] = (0.01, 20.0)
    top_m: tuple[float, ...] = ()
    may_be_flat: bool = True
    is_scenery: bool = False
    parent: str = ""

    @property
    def name(self) -> str:
        return self.names[0]

    def misfit(
        self, size_m: Sequence[float], top_m: float | None, is_flush: bool, is_cut: bool
    ) -> float:
        """The penalty, in log odds, for an object of this category having these measurements."""
        longest_m = max(size_m)
        if self.top_m and top_m is not None:  # its feet may be hidden
            longest_m = max(longest_m, min(top_m, 3 * size_m[2], self.size_m[0]))
        over = math.log(longest_m / self.size_m[1])
        under = math.log(self.size_m[0] / longest_m)
        if self.top_m and top_m is not None:
            over = max(over, 1.5 * math.log(max(top_m, 0.01) / (self.top_m[1] + 0.05)))
            under = max(under, 1.5 * math.log((self.top_m[0] + 0.01) / max(top_m + 0.05, 0.01)))
        over, under = max(over, 0), max(under, 0)
        pictured = is_flush and not self.may_be_flat
        return (
            3 * over * (1 + over) + (0.7 if is_cut else 2) * under * (1 + under / 2) + 4 * pictured
        )


@cache
def categories() -> tuple[Category, ...]:
    text = resources.files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8")
    found, parent = [], ""
    for line in text.splitlines():
        if line and not line.startswith("#"):
            words, sizes, *others = line.strip(" ~").split(" | ")
            names, is_child = tuple(words.split(", ")), line.startswith(" ")
            tops = next((each.split()[1:] for each in others if each.startswith("top")), [])
            size_m, top_m = (tuple(map(float, each)) for each in (sizes.split(), tops))
            flat, is_scenery = "flat" in others, line.startswith("~")
            found.append(Category(names, size_m, top_m, flat, is_scenery, parent * is_child))
            parent = parent if is_child else names[0]
    return tuple(found)


@dataclass(frozen=True)
class Meaning:
    """A name, such as "long red dining table", split into the noun that ends it and the rest.

    Attributes:
        category: the noun's, with that noun as its first name.
        family: the categories that it may rightly be called too: its own, wider and narrower ones.
        modifiers: the words before the noun that a model has to judge, such as "red".
        size_words: those that are measured, such as "long".
    """

    category: Category
    family: frozenset[str]
    modifiers: tuple[str, ...]
    size_words: tuple[str, ...]

    @property
    def prompts(self) -> tuple[str, ...]:
        """Its synonyms and subcategories: a floor lamp is a lamp."""
        subcategories = (each.name for each in categories() if each.parent in self.category.names)
        return tuple(
            " ".join([*self.modifiers, each]) for each in (*self.category.names, *subcategories)
        )


@lru_cache(maxsize=1024)
def meaning_of(name: str) -> Meaning:
    words = name.split()
    adjectives = {word for contrast in CONTRASTS for each in contrast for word in each}
    for start in range(len(words)):
        noun = " ".join(words[start:])
        forms = noun, noun.removesuffix("s"), noun.removesuffix("es")
        if noun := next((each for each in forms if each in _by_name()), ""):
            own = _by_name()[noun]
            subcategories = {each.name for each in categories() if each.parent == own.name}
            family = frozenset({own.name, own.parent, *subcategories} - {""})
            own = replace(own, names=tuple(dict.fromkeys((noun, *own.names))))
            break
    else:
        known = adjectives | SIZE_WORDS.keys()
        start = next((at for at, each in enumerate(words) if each not in known), len(words) - 1)
        own, family = Category((" ".join(words[start:]),)), frozenset()
    modifiers = tuple(each for each in words[:start] if each not in SIZE_WORDS)
    if not adjectives.issuperset(modifiers):  # a toy car is not the size of a car
        own = replace(own, size_m=(0.01, 1.5 * own.size_m[1]), top_m=(), is_scenery=False)
    return Meaning(
        own, family, modifiers, tuple(each for each in words[:start] if each in SIZE_WORDS)
    )


@cache
def _by_name() -> dict[str, Category]:
    return {name: each for each in categories() for name in each.names}
