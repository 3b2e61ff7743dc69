"""The answer to each kind of parsed question."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from onecanvas_ros.core.errors import NotMeasurableError
from onecanvas_ros.core.records import ChangedPlace, LocatedObject
from onecanvas_ros.inference.measured import geometry
from onecanvas_ros.inference.measured.geometry import chance_above, error_m, gap_m
from onecanvas_ros.inference.measured.scene import Match, NotSeenError, Scene
from onecanvas_ros.inference.questions.records import Kind, ParsedQuestion, Side, if_not_seen
from onecanvas_ros.objects.formatting import coordinates, describe_change

TOLERANCE = 0.2  # a length's confidence is the chance that it is right to within this share
_SIDES: tuple[tuple[Side, str], ...] = tuple(
    (each, each) for each in ("front", "left", "behind", "right")
)


class Measured(NamedTuple):
    """`value` is a length in metres, or else the answer's words."""

    value: float | str
    confidence: float
    evidence: tuple[LocatedObject, ...] = ()


def measure(question: ParsedQuestion, scene: Scene) -> Measured:
    try:
        scene.imagine(question.standing_at, question.facing)
        value, confidence, evidence = _BY_KIND[question.kind](question, scene)
    except NotSeenError as absent:
        value = if_not_seen(question.kind)
        confidence, evidence = absent.confidence, ()
    # A mark is no evidence, and has no sightings.
    evidence = tuple(each for each in dict.fromkeys([*evidence, *scene.anchors]) if each.sightings)
    return Measured(value, confidence * scene.anchors_chance * question.confidence, evidence)


def _length(length_m: float, sigma_m: float, match: Match) -> Measured:
    close = 2 * chance_above(max(TOLERANCE * length_m, 0.02), sigma_m) - 1
    return Measured(length_m, match.chance * close, (match.found,))


def _centre(question: ParsedQuestion, scene: Scene) -> LocatedObject:
    """What is measured from. Of several such anchors, the one closest to the thing."""
    if not question.anchor:
        return scene.robot
    near = scene.one(question.things[0]).found if question.kind == "distance" else None
    return scene.anchor(question.anchor, near)


def _distance(question: ParsedQuestion, scene: Scene) -> Measured:
    centre = _centre(question, scene)
    match = scene.one(question.things[0], centre)
    if match.found.position_m == centre.position_m:
        raise NotSeenError(0.5)  # there is no second one
    return _length(gap_m(match.found, centre), error_m(match.found, centre), match)


def _direction(question: ParsedQuestion, scene: Scene) -> Measured:
    # "Facing the sofa, is it left of the sofa?" asks for the viewer's own left.
    by_anchor = question.anchor not in (None, question.facing)
    centre = _centre(question, scene) if by_anchor else scene.robot
    found, chance = scene.one(question.things[0], centre)
    bearing_rad = geometry.bearing_rad(found, scene.viewer, centre if by_anchor else None)
    sides = question.sides or _SIDES
    (off_rad, words), (next_rad, _), *_ = sorted(
        (geometry.off_side_rad(bearing_rad, side), words) for side, words in sides
    )
    sigma_rad = geometry.bearing_error_rad(found, centre)
    clear = chance_above(min((next_rad - off_rad) / 2, math.pi / 2 - off_rad), sigma_rad)
    return Measured(words, chance * clear, (found,))


def _comparison(question: ParsedQuestion, scene: Scene) -> Measured:
    centre, sign = _centre(question, scene), 1 if question.kind == "nearest" else -1
    options = []
    for thing in question.things:
        match = min(scene.likeliest(thing), key=lambda each: gap_m(each.found, centre))
        name = thing.name if thing.mark is None else f"mark {thing.mark + 1}"
        options.append((sign * gap_m(match.found, centre), name, match))
    options.sort(key=lambda each: each[0])
    (first_m, name, first), (second_m, _, second), *_ = options
    if len({each[1] for each in options}) < len(options):
        raise NotMeasurableError("The things to compare have the same name.")
    clear = chance_above(second_m - first_m, error_m(first.found, second.found, centre))
    # If one of them is misplaced, the answer is still right half of the time.
    real = math.prod(each[2].chance for each in options)
    return Measured(name, real * clear + (1 - real) / 2, tuple(each[2].found for each in options))


def _count(question: ParsedQuestion, scene: Scene) -> Measured:
    if not question.things[0].name:
        raise NotMeasurableError("Only things of a named kind can be counted.")
    matches, complete = scene.matches(question.things[0])
    # Among several, one is soon hidden, or two are taken for one.
    confidence = complete * math.prod(each.chance for each in matches) * 0.95 ** len(matches)
    return Measured(str(len(matches)), confidence, tuple(each.found for each in matches))


def _exists(question: ParsedQuestion, scene: Scene) -> Measured:
    matches, complete = scene.matches(question.things[0])
    if not matches:
        if not question.things[0].name and question.things[0].mark is None:
            raise NotMeasurableError(
                "No known kind of object was found there, which does not show that it is empty.",
                "Ask about a named thing. For free space, use the planner's costmap.",
            )
        return Measured("no", complete)
    best = max(each.chance for each in matches)
    return Measured("yes", best, tuple(each.found for each in matches))


def _what(question: ParsedQuestion, scene: Scene) -> Measured:
    matches, complete = scene.matches(question.things[0])
    if not matches:
        raise NotSeenError(complete)
    return Measured(matches[0].found.label, 0.85 * matches[0].chance, (matches[0].found,))


def _the_object(question: ParsedQuestion, scene: Scene) -> Match:
    if question.things[0].mark is not None:
        raise NotMeasurableError("A mark is a point, not an object.", "Name the thing instead.")
    return scene.one(question.things[0])


def _extent(question: ParsedQuestion, scene: Scene) -> Measured:
    match = _the_object(question, scene)
    found = match.found
    (short_m, long_m), length_m = sorted(found.size_m[:2]), found.size_m[2]
    if question.kind == "size":
        length_m = max(found.size_m)
    elif question.kind == "top":
        if not scene.floor:
            raise NotMeasurableError(
                "The floor has not been seen.", "Give the camera a view of it."
            )
        length_m = geometry.top_m(found) - scene.floor.height_m
    elif question.kind == "width":
        # A sofa's width is its long side, and a table's its short one.
        if 0.3 * min(long_m, length_m) < short_m < 0.8 * long_m:
            raise NotMeasurableError(
                f"The {found.label} measures {long_m:.2f} by {short_m:.2f} m, and either may be "
                "its width.",
                "Ask for its longest side.",
            )
        length_m = long_m
    range_m = math.dist(found.seen_from_m, found.position_m)
    # The height of what stands on the floor is that of its top.
    stands = scene.floor and geometry.bottom_m(found) < scene.floor.height_m + 0.01
    by_top = question.kind == "top" or (question.kind == "height" and stands)
    is_known = (found.is_top_seen if by_top else found.is_whole) and not found.depth_estimated
    share = 0.07 if is_known else 0.3
    return _length(length_m, math.hypot(0.012 * range_m, share * length_m), match)


def _last_seen(question: ParsedQuestion, scene: Scene) -> Measured:
    try:
        _the_object(question, scene)
        matches = scene.likeliest(question.things[0])
    except NotSeenError:
        if not (matches := scene.gone(question.things[0])):
            raise
    found, chance = max(matches, key=lambda each: each.found.last_seen_ns)
    has_gone = "" if found.gone_ns is None else "; it has gone"
    if question.kind == "when_seen":
        if found.last_seen_ns > scene.now_ns:
            raise NotMeasurableError(
                f"The {found.label} was seen in a loaded memory, whose clock is not this one.",
                "Ask where it was seen instead.",
            )
        return Measured(
            f"{(scene.now_ns - found.last_seen_ns) / 1e9:.0f} s ago{has_gone}", chance, (found,)
        )
    bearing_rad = geometry.bearing_rad(found, scene.viewer, None)
    side = min(_SIDES, key=lambda each: geometry.off_side_rad(bearing_rad, each[0]))[0]
    where = f"{side}, {gap_m(found, scene.robot):.1f} m away, at {coordinates(found.position_m)}"
    return Measured(where + has_gone, chance, (found,))


def changes(places: Sequence[ChangedPlace]) -> Measured:
    """That none was seen says little, since the robot may not have looked again."""
    text = "; ".join(map(describe_change, places))
    return Measured(text, 0.9) if places else Measured("no change seen", 0.5)


_BY_KIND: dict[Kind, Callable[[ParsedQuestion, Scene], Measured]] = {
    "distance": _distance,
    "direction": _direction,
    "nearest": _comparison,
    "farthest": _comparison,
    "count": _count,
    "exists": _exists,
    "what": _what,
    "size": _extent,
    "width": _extent,
    "height": _extent,
    "top": _extent,
    "when_seen": _last_seen,
    "where_seen": _last_seen,
}
