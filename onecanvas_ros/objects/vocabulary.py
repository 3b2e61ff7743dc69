"""The standing vocabulary, and what a name means in its terms."""

from dataclasses import dataclass
from functools import cache
from importlib import resources

_ANY_SIZE_M = 0.02, 20.0


@dataclass(frozen=True)
class Category:
    """One line of vocabulary.txt. `size_m` is the usual range of the longest side."""

    names: tuple[str, ...]
    size_m: tuple[float, float]
    parent: str
    is_scenery: bool

    @property
    def name(self) -> str:
        return self.names[0]


@cache
def categories() -> tuple[Category, ...]:
    text = resources.files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8")
    found, parent = [], ""
    for line in text.splitlines():
        if line and not line.startswith("#"):
            words, _, sizes = line.strip(" ~").partition(" | ")
            names = tuple(words.split(", "))
            low_m, high_m = map(float, sizes.split())
            is_sort = line.startswith(" ")
            found.append(Category(names, (low_m, high_m), parent * is_sort, line.startswith("~")))
            parent = parent if is_sort else names[0]
    return tuple(found)


@dataclass(frozen=True)
class Meaning:
    """A name, such as "red dining table", split into modifiers and the noun that ends it.

    Attributes:
        nouns: the noun first, then its synonyms.
        family: the categories that it may rightly be called too: its own, wider and narrower ones.
    """

    modifiers: tuple[str, ...]
    nouns: tuple[str, ...]
    family: frozenset[str]
    size_m: tuple[float, float]


def meaning_of(name: str) -> Meaning:
    words = name.split()
    for start in range(len(words)):
        noun = " ".join(words[start:])
        for form in (noun, noun.removesuffix("s"), noun.removesuffix("es")):
            if own := _by_name().get(form):
                sorts = {each.name for each in categories() if each.parent == own.name}
                return Meaning(
                    tuple(words[:start]),
                    tuple(dict.fromkeys((form, *own.names))),
                    frozenset({own.name, own.parent, *sorts} - {""}),
                    own.size_m,
                )
    return Meaning((), (name,), frozenset(), _ANY_SIZE_M)


@cache
def _by_name() -> dict[str, Category]:
    return {name: each for each in categories() for name in each.names}
