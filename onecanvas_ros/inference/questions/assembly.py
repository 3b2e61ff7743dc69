"""Builds a `ParsedQuestion` from tagged words, and declines tags that do not make one."""

import dataclasses
from collections.abc import Sequence
from itertools import count, groupby
from typing import Any

from onecanvas_ros.core.errors import NotMeasurableError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.questions.records import Kind, ParsedQuestion, Reference
from onecanvas_ros.inference.questions.tags import OWNED_ROLES, TaggedWord
from onecanvas_ros.inference.questions.words import (
    join_words,
    read_length_m,
    read_side,
    read_unit_m,
    singular,
)

COMPARISONS = "nearest", "farthest"
_LENGTHS = "distance", "size", "width", "height", "top"
_RELATIONS = "near", "on", "under", "above"


def assemble(kind: Kind, words: Sequence[TaggedWord]) -> ParsedQuestion:
    """It may still lack things or sides that lettered options supply; `check` it after those."""
    for role, run in groupby(words, lambda each: each.role):
        if role == "no":
            text = join_words(each.text for each in run)
            raise NotMeasurableError(f"The qualifier {text!r} cannot be measured.")
    if any(each.text == MARK and not each.role.startswith("name") for each in words):
        raise NotMeasurableError("It is not clear what a mark in the question stands for.")
    marks = count()
    words = [w._replace(text=f"{MARK}{next(marks)}") if w.text == MARK else w for w in words]
    units_m = {read_unit_m(each.text) for each in words if each.role == "unit"}
    anchor, standing_at, facing = (
        _only(_references(words, owner), "things in one place of the question")
        for owner in ("anchor", "standing", "facing")
    )
    return ParsedQuestion(
        kind,
        tuple(_references(words, "thing")),
        anchor,
        standing_at,
        facing,
        sides=tuple(dict.fromkeys(map(read_side, _phrases(words, "option")))),
        unit_m=_only(list(units_m), "units"),
    )


def check(parsed: ParsedQuestion) -> None:
    """Refuse a question with a part missing, or with one that its kind has no use for."""
    kind, things = parsed.kind, parsed.things
    if len(things) < (2 if kind in COMPARISONS else 1):
        raise NotMeasurableError("The question does not name the things to measure.")
    if len(things) > 1 and kind not in COMPARISONS:
        raise NotMeasurableError("The question asks about several things at once.")
    first = things[0]
    narrowed = dataclasses.replace(first, in_room=False) != Reference()
    may_be_any = narrowed and (kind in ("what", "exists", "count") or bool(first.pick))
    if any(not (_named(each) or (each is first and may_be_any)) for each in parsed.references()):
        raise NotMeasurableError("The question does not name the things to measure.")
    unused = {
        "a kind of thing": kind == "what" and _named(first),
        "'nearest' or 'farthest'": kind in ("exists", "count") and first.pick,
        "a second thing": parsed.anchor and kind not in ("distance", "direction", *COMPARISONS),
        "a unit": parsed.unit_m and kind not in _LENGTHS,
        "a choice of directions": parsed.sides and (kind != "direction" or len(parsed.sides) < 2),
    }
    for part, found in unused.items():
        if found:
            raise NotMeasurableError(f"This question cannot be measured with {part} in it.")


def _named(reference: Reference) -> bool:
    return bool(reference.name) or reference.mark is not None


def _only(found: Sequence[Any], what: str) -> Any:
    if len(found) > 1:
        raise NotMeasurableError(f"The question has several {what}, and only one can be used.")
    return found[0] if found else None


def _phrases(words: Sequence[TaggedWord], role: str) -> list[str]:
    phrases: list[list[str]] = []
    for word in words:
        if word.role == role or (word.role == f"{role}+" and not phrases):
            phrases.append([word.text])
        elif word.role == f"{role}+":
            phrases[-1].append(word.text)
    return [join_words(each) for each in phrases]


def _references(words: Sequence[TaggedWord], owner: str) -> list[Reference]:
    """One for each name. A qualifier goes with the name before it; "nearest X" with X."""
    groups: list[list[TaggedWord]] = [[]]
    for at, word in enumerate(words):
        if word.role not in OWNED_ROLES or word.owner.rstrip("+") != owner:
            continue
        ahead = next((each for each in words[at:] if each.role not in COMPARISONS), word)
        begins = (ahead.role, ahead.owner) == ("name", owner)
        if begins and any((each.role, each.owner) == ("name", owner) for each in groups[-1]):
            groups.append([])
        groups[-1].append(word)
    return list(dict.fromkeys(_reference(each, owner) for each in groups if each))


def _reference(words: Sequence[TaggedWord], owner: str) -> Reference:
    own = [each for each in words if each.owner == owner]
    rest = [each for each in words if each.owner == f"{owner}+"]
    name = _only(_phrases(own, "name"), "landmarks for one thing") or ""
    mark = _only([int(each[len(MARK) :]) for each in name.split() if MARK in each], "marks")
    side, length = ([w.text for w in own if w.role == role] for role in ("side", "within"))
    roles = {each.role for each in own}
    found = Reference(
        name=singular(name) if mark is None else "",
        mark=mark,
        side=read_side(" ".join(side))[0] if side else None,
        relation=_only([each for each in _RELATIONS if each in roles], "relations"),
        within_m=read_length_m(length) if length else None,
        pick=_only([each for each in COMPARISONS if each in roles], "superlatives"),
        anchor=_reference(rest, f"{owner}+") if rest else None,
        in_room="room" in roles,
    )
    # With a landmark, every one of these is taken from it, though only one was said of it.
    spatial = sum(x is not None for x in (found.side, found.relation, found.within_m, found.pick))
    if spatial != 1 if found.anchor else found.relation not in (None, "near"):
        raise NotMeasurableError(f"The qualifiers of {name or 'the thing'!r} cannot be measured.")
    return found
