"""The `locate` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import ConfigFile, Json, Sets, load_config, print_json, progress
from onecanvas_ros.cli.sources import At, Source, check_source, replayed

if TYPE_CHECKING:
    from onecanvas_ros.objects import LocatedObject


def locate(
    source: Source,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Names, separated by commas.")],
    at: At = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="Sets locate.model.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER", help="Sets the keyframe size. Its weights are not loaded."
        ),
    ] = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Find objects in 3D, each with a navigation goal. Needs no language model."""
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.model.checkpoint import read_layout
    from onecanvas_ros.objects import Locator, formatting

    settings = load_config(config, sets, model)
    if detector is not None:
        settings = Config.from_settings({**settings.settings(), "locate.model": detector})
    check_source(source)
    locator = Locator(Memory(settings, read_layout(settings.model)))
    names = locator.names(text)  # validate before replaying or downloading weights
    robot = replayed(source, locator.memory, at, None).origin
    with progress("Searching") as show:
        located = locator.locate(text, robot, on_progress=show)
    if as_json:
        print_json([formatting.as_json(each) for each in located])
        return
    for name in names:
        own = [_as_text(each) for each in located if each.label == name]
        print("\n".join(own) or f"{name}: not found in {len(locator.memory.keyframes)} frames")


def _as_text(found: "LocatedObject") -> str:
    from onecanvas_ros.objects.formatting import coordinates, describe

    where = describe(
        found.label, found.confidence, found.distance_m, found.bearing_rad, found.position_m
    )
    size = " x ".join(f"{each:.2f}" for each in found.size_m)
    depth = ", by estimated depth" if found.depth_estimated else ""
    goal = f"no goal. {found.no_goal_reason}"
    if found.goal:
        goal = f"goal {coordinates(found.goal.position_m)}, heading {found.goal.yaw_rad:.2f} rad"
    return f"{where}\n  {size} m{depth}; {goal}"
