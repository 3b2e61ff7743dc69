"""Parses object names from a user's text."""

import difflib
import re
from collections.abc import Sequence

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.objects.vocabulary import meaning_of

_EXAMPLE = "Name objects, separated by commas, as in 'backpack, couch'."


def read_names(text: str, vocabulary: Sequence[str] | None) -> tuple[str, ...]:
    """Unique lower-case names without articles, matched to the vocabulary if there is one."""
    if not isinstance(text, str):
        raise InvalidQueryError(f"The names are a {type(text).__name__}, not a string.", _EXAMPLE)
    if len(text) > limits.QUESTION_CHARACTERS:
        raise InvalidQueryError(f"The text has {len(text):,} characters.", _EXAMPLE)
    parts = (" ".join(each.split()).strip(" .?!") for each in re.split("[,;]", text.lower()))
    names = [
        re.sub(r"^((and|or) )?((an?|the) )?", "", name)
        for each in parts
        if each
        for name in _listed(each)
    ]
    if not 0 < len(set(names)) <= limits.LOCATE_NAMES:
        raise InvalidQueryError(
            f"The text names {len(set(names))} things; 1 to {limits.LOCATE_NAMES} are allowed.",
            _EXAMPLE,
        )
    for name in names:
        if len(name) > limits.LOCATE_NAME_CHARACTERS or not name.isprintable():
            raise InvalidQueryError(
                f"{name[:100]!r} is not a name of at most {limits.LOCATE_NAME_CHARACTERS} "
                "printable characters.",
                _EXAMPLE,
            )
    return tuple(
        dict.fromkeys(each if vocabulary is None else _known(each, vocabulary) for each in names)
    )


def _listed(words: str) -> list[str]:
    """Two things in "bag and couch", but one in "black and white couch"."""
    parts = re.split(" (?:and|or|&) ", words)
    is_list = len(parts) > 1 and all(meaning_of(each).family for each in parts[:-1])
    return parts if is_list else [words]


def name_forms(name: str) -> tuple[str, ...]:
    """The labels of a fixed vocabulary that a name may stand for."""
    plain = name.replace("_", " ")
    return plain, plain.removesuffix("s"), plain.removesuffix("es")


def _known(name: str, vocabulary: Sequence[str]) -> str:
    spelt = {each.lower().replace("_", " "): each for each in vocabulary}
    plain = name_forms(name)[0]
    for form in name_forms(name):
        if form in spelt:
            return spelt[form]
    near = [each for each in spelt if plain in each.split()]
    near = near or difflib.get_close_matches(plain, spelt, n=1, cutoff=0.75)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    raise InvalidQueryError(
        f"This detector does not know {name!r}.",
        f"{hint}Set locate.model to one with an open vocabulary, or use one of: "
        f"{', '.join(sorted(spelt))}.",
    )
